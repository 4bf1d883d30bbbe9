/* What the operating system and the launcher have given this process. */
#pragma once

#include <glib.h>
#include <hwloc.h>

/* Slurm's name for the node, or else the host's. */
const char *ks_machine_host(void);

/* From here on it is the host's, since Slurm's has turned out to be another node's. */
void ks_machine_ignore_slurm_name(void);

/* The name, made unique: containers on two machines can have one name. */
const char *ks_machine_id(void);

/* The CPUs that this rank is bound to. */
hwloc_bitmap_t ks_machine_cpus(hwloc_topology_t topology);

/* Whether mpirun was told how to bind. Only the ranks on its own host may be able to see that. */
gboolean ks_machine_binding_was_asked_for(void);

/* If `cpus` is Open MPI's or Intel MPI's default binding, makes it all that the launcher itself may
 * use. */
void ks_machine_widen(hwloc_topology_t topology, hwloc_bitmap_t cpus);

/* The CPUs nearest a PCI device, as a list; empty if unknown. */
const char *ks_machine_cpus_near(const char *pci);
