/* How the ranks find their devices and tell rank 0. */
#pragma once

#include "cluster/job.h"
#include "placement/fleet.h"
#include "placement/placement.h"
#include "registry/registry.h"

/* On rank 0, while the others serve. Each rank looks for accelerators and reports its resources.
 * It gets back those of its host's ranks, divides the host up, and reports its own part. Ranks
 * that fall silent are left out. NULL after a request to stop. */
KsFleet *ks_discover_fleet(KsJob *job, const KsRegistry *registry, KsGpuSearch gpu_search,
                           KsCpuUnit unit, gboolean share);

#define KS_DISCOVER "(i@aay)" /* KsGpuSearch, and the descriptions of the Python plugins */

/* A rank's two answers, floating. The second also adds its devices to `own`. */
GVariant *ks_discover_resources(KsJob *job, const KsRegistry *registry, KsGpuSearch gpu_search);
GVariant *ks_discover_assigned(KsFleet *own, const KsJob *job, const KsRegistry *registry,
                               GVariant *reports);
