/* The life of a command that runs on every rank. */
#pragma once

#include "cluster/job.h"
#include "placement/fleet.h"
#include "placement/placement.h"
#include "run/request.h"

typedef struct {
    const KsRequest *request;
    KsJob *job;
    KsFleet *fleet;
    gboolean expectations_met; /* --expect is, so far, and every rank has answered */
    int exit_code;
} KsLaunch;

/* Starts MPI and finds the devices. TRUE on rank 0, which then does the command's work and sets the
 * exit code. The other ranks serve it until it ends the launch. If any rank has an `error`, none
 * goes on, and one says why. */
gboolean ks_launch_begin(KsLaunch *launch, const KsRequest *request, GError **error);

/* Returns rank 0's exit code, on every rank. */
int ks_launch_end(KsLaunch *launch);
