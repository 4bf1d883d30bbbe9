/* The life of a command that runs on every rank. */
#pragma once

#include "cli/options.h"
#include "cluster/fleet.h"

typedef struct {
    const KsOptions *options;
    KsJob *job;
    const KsFleet *fleet;
    gboolean expectations_met;
} KsLaunch;

/* Starts MPI, finds the devices, calls `lead` on rank 0 and has the other ranks serve it. Every
 * rank returns the exit code that `lead` gave. If any rank has an `error`, none goes on, and one
 * says why. */
int ks_launch(const KsOptions *options, GError **error, int (*lead)(const KsLaunch *, void *),
              void *data);
