/* What the operating system and the launcher have given this process. */
#pragma once

#include <glib.h>
#include <hwloc.h>

/* Slurm's name for the node, or else the host's. */
const char *ks_machine_host(void);

/* The same, made unique: containers on two machines can have one name. */
const char *ks_machine_id(void);

/* The CPUs that this rank is bound to. */
hwloc_bitmap_t ks_machine_cpus(hwloc_topology_t topology);

/* Whether mpirun was told how to bind. Only the ranks on its own host may be able to see that. */
gboolean ks_machine_binding_was_asked_for(void);

/* If `cpus` is Open MPI's default binding, makes it all that the launcher itself may use. */
void ks_machine_widen(hwloc_topology_t topology, hwloc_bitmap_t cpus);

/* The CPUs nearest a PCI device, as a list; empty if unknown. */
const char *ks_machine_cpus_near(const char *pci);

/* What all the job's processes on this node can take without waking the OOM killer. */
int64_t ks_machine_memory_bytes(void);
