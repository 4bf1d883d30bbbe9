#include "placement/fleet.h"

#include <sys/types.h>

static void assigned_free(void *data)
{
    KsAssignedDevice *assigned = data;
    g_array_unref(assigned->cpus);
    g_free(assigned);
}

KsFleet *ks_fleet_new(void)
{
    return KS_NEW(KsFleet, g_ptr_array_new_with_free_func(assigned_free),
                  g_array_new(FALSE, FALSE, sizeof(KsHostInventory)),
                  g_array_new(FALSE, TRUE, sizeof(pid_t)));
}

void ks_fleet_free(KsFleet *fleet)
{
    g_ptr_array_unref(fleet->assigned);
    g_array_unref(fleet->inventories);
    g_array_unref(fleet->pids);
    g_free(fleet);
}

const KsAssignedDevice *ks_fleet_device(const KsFleet *fleet, int rank, const char *backend)
{
    KS_FOR_EACH (const KsAssignedDevice, assigned, fleet->assigned)
        if (assigned->rank == rank && g_str_equal(assigned->device.backend, backend))
            return assigned;
    return NULL;
}

int ks_fleet_found(const KsFleet *fleet, const char *backend)
{
    int found = 0;
    KS_FOR_EACH_STRUCT (const KsHostInventory, inventory, fleet->inventories)
        found += g_str_equal(inventory->backend, backend) ? inventory->found : 0;
    return found;
}

const char *ks_fleet_fault(const KsFleet *fleet, const char *backend)
{
    KS_FOR_EACH_STRUCT (const KsHostInventory, inventory, fleet->inventories)
        if (g_str_equal(inventory->backend, backend) && *inventory->fault)
            return inventory->fault;
    return "no device was found";
}
