/* Decides which rank of one node measures on what. Pure: no MPI, and any hwloc topology. */
#pragma once

#include <glib.h>
#include <hwloc.h>

#include "model/records.h"

typedef enum { KS_UNIT_SOCKET, KS_UNIT_NODE, KS_UNIT_NUMA, KS_UNIT_CORE } KsCpuUnit;

/* What one rank was given. */
typedef struct {
    hwloc_bitmap_t cpus;
    GPtrArray *accelerators; /* KsDevice, of any backend; `cpus` lists those nearest, if known */
} KsGrant;

gboolean ks_grant_sees(const KsGrant *grant, const KsDevice *accelerator);

typedef struct {
    KsDevice device; /* with its ordinal, and the CPUs to bind to */
    int grant;       /* whose it is */
    gboolean shared;
} KsPlaced;

typedef struct {
    GArray *places;     /* KsPlaced; at most one for each grant and backend */
    GHashTable *counts; /* how many devices the grants reach, by backend, placed or not */
} KsPlacement;

/* Gives each grant one accelerator of each backend and one CPU unit, while they last; with
 * `share`, beyond. A unit is cut down to the grant's CPUs, and gets one logical CPU a core. */
KsPlacement *ks_place(hwloc_topology_t topology, const KsGrant *grants, int grant_count,
                      const char *host, KsCpuUnit unit, gboolean share);
void ks_placement_free(KsPlacement *placement);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KsPlacement, ks_placement_free)
