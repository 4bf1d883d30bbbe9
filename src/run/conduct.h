/* What rank 0 does for `ksweep run`: from a sweep to an exit code. */
#pragma once

#include "run/launch.h"
#include "sweep/sweep.h"

typedef struct {
    char **argv; /* from the command's name on */
    const KsSweep *sweep;
    char **only;
    int64_t max_cases;
} KsOrder;

/* The `lead` of a launch, whose data is a KsOrder. */
int ks_conduct(const KsLaunch *launch, void *order);

/* A sweep's cases, after --only. Prints the sweep's warnings. */
GPtrArray *ks_select_cases(const KsSweep *sweep, const KsRegistry *registry, char **only,
                           const char *const *present_backends, GError **error);
