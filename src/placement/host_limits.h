/* How much memory and CPU time the job may take on this host. Like hwloc, these read /proc and /sys
 * under $HWLOC_FSROOT, if that is set. */
#pragma once

#include <glib.h>
#include <hwloc.h>

/* What all the job's processes on this node can take without waking the OOM killer. */
int64_t ks_host_memory_bytes(void);

/* How many CPUs the job may keep busy before the kernel throttles it; 0 if it has no quota. */
double ks_host_quota_cpus(void);

/* Removes the NUMA nodes that have no CPUs, such as the GPUs' memory on Grace. hwloc shows them as
 * local to the nearest CPUs. */
void ks_host_drop_cpuless_memory(hwloc_topology_t topology);
