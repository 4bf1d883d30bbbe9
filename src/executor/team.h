/* An executor as a member of a collective. It has no MPI, so it asks its rank for each exchange. */
#pragma once

#include "executor/channel.h"
#include "measure/device.h"

typedef struct {
    KsTeam team; /* first, so that the callbacks find the rest */
    KsChannel *channel;
    const KsOpenDevice *device;
} KsExecutorTeam;

KsExecutorTeam ks_executor_team(KsChannel *channel, const KsOpenDevice *device, const KsResult *row,
                                int rank);
