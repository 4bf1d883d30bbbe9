/* The life of a command that runs on every rank. */
#pragma once

#include "cluster/fleet.h"
#include "run/request.h"

typedef struct {
    const KsRequest *request;
    KsJob *job;
    const KsFleet *fleet;
    gboolean expectations_met; /* --expect is, so far, and every rank has answered */
} KsLaunch;

/* Starts MPI, finds the devices, calls `lead` on rank 0 and has the other ranks serve it. Every
 * rank returns the exit code that `lead` gave. If any rank has an `error`, none goes on, and one
 * says why. */
int ks_launch(const KsRequest *request, GError **error, int (*lead)(const KsLaunch *, void *),
              void *data);
