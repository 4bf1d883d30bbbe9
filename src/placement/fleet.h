/* Which devices the job has, and which rank measures on each. */
#pragma once

#include "model/assigned_device.h"

/* What one host has of one backend. */
typedef struct {
    const char *host, *backend;
    int found;         /* devices, whether or not a rank took them */
    const char *fault; /* why there is none, or one is left out; else empty */
    gboolean hidden;   /* some of its ranks cannot see one another's devices */
    double quota_cpus; /* the host's CPU quota, if it cost a device or some cores; else 0 */
} KsHostInventory;

/* Rank 0's holds every rank's devices; another rank's only its own. */
typedef struct {
    GPtrArray *assigned; /* KsAssignedDevice, by rank */
    GArray *inventories; /* KsHostInventory */
} KsFleet;

KsFleet *ks_fleet_new(void);
void ks_fleet_free(KsFleet *fleet);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KsFleet, ks_fleet_free)

const KsAssignedDevice *ks_fleet_device(const KsFleet *fleet, int rank,
                                        const char *backend); /* or NULL */

/* How many devices of a backend were found, and the first reason why a host has none. */
int ks_fleet_found(const KsFleet *fleet, const char *backend);
const char *ks_fleet_fault(const KsFleet *fleet, const char *backend);

GPtrArray *ks_fleet_backends(const KsFleet *fleet); /* the names of those that have a device */
int ks_fleet_most_on_a_host(const KsFleet *fleet, const char *backend);

/* "n3 has 0 (no driver), n9 has 7": the hosts with fewer than `full`, or with a fault. */
const char *ks_fleet_short_hosts(const KsFleet *fleet, const char *backend, int full);

/* Among these KsAssignedDevice. One that several ranks share counts once. */
int ks_count_devices(const GPtrArray *assigned, const char *backend);
