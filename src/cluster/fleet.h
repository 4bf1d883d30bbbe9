/* Who measures on what, across the job. */
#pragma once

#include "cluster/job.h"
#include "cluster/placement.h"
#include "executor/seat.h"
#include "registry/registry.h"

/* What one host has of one backend. */
typedef struct {
    const char *host, *backend;
    int found;         /* devices, whether or not a rank took them */
    const char *fault; /* why there is none, or one is left out; else empty */
    gboolean hidden;   /* some of its ranks cannot see one another's devices */
} KsStock;

/* Rank 0's holds every rank's seats; another rank's only its own. */
typedef struct {
    GPtrArray *seats; /* KsSeat, by rank */
    GArray *stocks;   /* KsStock */
    GArray *pids;     /* each rank's, on its host; 0 for one that was lost before it said */
} KsFleet;

/* On rank 0, while the others serve. Each rank looks for accelerators and makes an offer of what it
 * sees. It gets back the offers of its host, divides the host up, and claims its own part. Ranks
 * that fall silent are left out. NULL after a wish to stop. */
KsFleet *ks_fleet_gather(KsJob *job, const KsRegistry *registry, KsSeek seek, KsCpuUnit unit,
                         gboolean share);

#define KS_SURVEY "(i@aay)" /* KsSeek, and the descriptions of the Python plugins */

/* A rank's two answers, floating. Claiming adds its seats to `own`. */
GVariant *ks_fleet_offer(KsJob *job, const KsRegistry *registry, KsSeek seek);
GVariant *ks_fleet_claim(KsFleet *own, const KsJob *job, const KsRegistry *registry,
                         GVariant *offers);

KsFleet *ks_fleet_new(void);
void ks_fleet_free(KsFleet *fleet);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KsFleet, ks_fleet_free)

const KsSeat *ks_fleet_seat(const KsFleet *fleet, int rank, const char *backend); /* or NULL */

/* How many devices of a backend were found, and the first reason why a host has none. */
int ks_fleet_found(const KsFleet *fleet, const char *backend);
const char *ks_fleet_fault(const KsFleet *fleet, const char *backend);
