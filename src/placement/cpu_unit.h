/* A machine's CPUs as devices. */
#pragma once

#include <hwloc.h>

#include "model/records.h"

typedef enum { KS_UNIT_SOCKET, KS_UNIT_NODE, KS_UNIT_NUMA, KS_UNIT_CORE } KsCpuUnit;
#define KS_CPU_UNIT_NAMES "socket", "node", "numa", "core"

/* The hwloc objects that are the units, in order. They do not overlap. */
GPtrArray *ks_cpu_units(hwloc_topology_t topology, KsCpuUnit unit);

/* The part of `unit` that lies in `cpus`, with one logical CPU for each core. */
KsDevice ks_cpu_device(hwloc_topology_t topology, hwloc_obj_t unit, hwloc_const_bitmap_t cpus,
                       const char *host);
