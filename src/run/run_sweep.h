/* What rank 0 does for `ksweep run`: from a sweep to an exit code. */
#pragma once

#include "run/launch.h"
#include "sweep/sweep.h"

/* `argv` starts at the command's name. */
int ks_run_sweep(const KsLaunch *launch, const KsSweep *sweep, char **argv);

/* A sweep's cases, after --only. Takes the names of the backends, and prints the sweep's warnings.
 */
GPtrArray *ks_select_cases(const KsSweep *sweep, const KsRequest *request,
                           GPtrArray *present_backends, GError **error);
