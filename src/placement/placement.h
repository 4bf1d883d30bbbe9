/* Decides which rank of one node measures on what. Pure: no MPI, and any hwloc topology. */
#pragma once

#include "model/assigned_device.h"
#include "placement/cpu_unit.h"

/* What one rank was given. */
typedef struct {
    hwloc_bitmap_t cpus;
    GPtrArray *accelerators; /* KsDevice, of any backend; `cpus` lists those nearest, if known */
    double quota_cpus; /* of its control group, which the host's ranks are taken to share; or 0 */
} KsRankResources;

gboolean ks_rank_sees(const KsRankResources *resources, const KsDevice *accelerator);

typedef struct {
    GArray *assigned;   /* KsAssignedDevice, whose `rank` counts this host's alone */
    GHashTable *counts; /* how many devices the ranks reach, by backend, placed or not */
    double quota_cpus;  /* the quota, if it cost a device or some cores; else 0 */
} KsPlacement;

/* Gives each rank one accelerator of each backend and one CPU unit, while they last; with
 * `share`, beyond. A unit is cut down to the rank's CPUs, and gets one logical CPU a core.
 * Under a CPU quota, the devices of a backend together get no more cores than it keeps busy. */
KsPlacement *ks_placement_new(hwloc_topology_t topology, const KsRankResources *ranks,
                              int rank_count, const char *host, KsCpuUnit unit, gboolean share);
void ks_placement_free(KsPlacement *placement);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KsPlacement, ks_placement_free)
