/* What a row of /runs says about this launch. */
#pragma once

#include "run/launch.h"
#include "sweep/sweep.h"

/* `argv` starts at the command's name. */
KsRun *ks_describe_run(const KsLaunch *launch, const KsSweep *sweep, char **argv);

static inline const char *ks_mode_name(const KsRequest *request)
{
    return request->replicate.integer ? "replicate" : "spread";
}
