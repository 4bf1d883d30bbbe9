/* What the operating system and the launcher have given this process. */
#pragma once

#include <glib.h>
#include <hwloc.h>

/* Slurm's name for the node, or else the host's. */
const char *ks_machine_host(void);

/* The CPUs that this rank may use: its binding, unless that is only Open MPI's default. */
hwloc_bitmap_t ks_machine_cpus(hwloc_topology_t topology);

/* The CPUs nearest a PCI device, as a list; empty if unknown. */
const char *ks_machine_cpus_near(const char *pci);

/* What all the job's processes on this node can take without waking the OOM killer. */
int64_t ks_machine_memory_bytes(void);
