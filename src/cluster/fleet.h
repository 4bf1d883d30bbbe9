/* Who measures on what, across the job. */
#pragma once

#include "cluster/job.h"
#include "cluster/placement.h"
#include "executor/supervisor.h"

/* What one host has of one backend. */
typedef struct {
    const char *host, *backend;
    int found;         /* devices, whether or not a rank took them */
    const char *fault; /* why there is none, or one is left out; else empty */
} KsStock;

/* Rank 0's holds every rank's seats; another rank's only its own. */
typedef struct {
    GPtrArray *seats; /* KsSeat, by rank */
    GArray *stocks;   /* KsStock */
    GPtrArray *hosts; /* each rank's */
    GArray *pids;     /* each rank's, on its host */
} KsFleet;

/* All ranks call this. Each looks for accelerators, and the ranks of a node divide it up. */
KsFleet *ks_fleet_gather(KsJob *job, const KsRegistry *registry, KsCpuUnit unit, gboolean share);
void ks_fleet_free(KsFleet *fleet);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KsFleet, ks_fleet_free)

const KsSeat *ks_fleet_seat(const KsFleet *fleet, int rank, const char *backend); /* or NULL */

/* How many devices of a backend were found, and the first reason why a host has none. */
int ks_fleet_found(const KsFleet *fleet, const char *backend);
const char *ks_fleet_fault(const KsFleet *fleet, const char *backend);
