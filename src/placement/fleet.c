#include "placement/fleet.h"

#include "model/sets.h"

#define MAX_HOSTS_NAMED 8

static void assigned_free(void *data)
{
    KsAssignedDevice *assigned = data;
    g_array_unref(assigned->cpus);
    g_free(assigned);
}

KsFleet *ks_fleet_new(void)
{
    return KS_NEW(KsFleet, g_ptr_array_new_with_free_func(assigned_free),
                  g_array_new(FALSE, FALSE, sizeof(KsHostInventory)));
}

void ks_fleet_free(KsFleet *fleet)
{
    g_ptr_array_unref(fleet->assigned);
    g_array_unref(fleet->inventories);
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

GPtrArray *ks_fleet_backends(const KsFleet *fleet)
{
    GPtrArray *names = g_ptr_array_new();
    KS_FOR_EACH_STRUCT (const KsHostInventory, inventory, fleet->inventories)
        if (inventory->found > 0)
            ks_names_add(names, inventory->backend);
    return names;
}

int ks_fleet_most_on_a_host(const KsFleet *fleet, const char *backend)
{
    int most = 0;
    KS_FOR_EACH_STRUCT (const KsHostInventory, inventory, fleet->inventories)
        if (g_str_equal(inventory->backend, backend))
            most = MAX(most, inventory->found);
    return most;
}

const char *ks_fleet_short_hosts(const KsFleet *fleet, const char *backend, int full)
{
    g_autoptr(GString) list = g_string_new("");
    int count = 0;
    KS_FOR_EACH_STRUCT (const KsHostInventory, inventory, fleet->inventories) {
        if (!g_str_equal(inventory->backend, backend) ||
            (inventory->found >= full && !*inventory->fault) || ++count > MAX_HOSTS_NAMED)
            continue;
        g_string_append_printf(list, "%s%s has %d", list->len ? ", " : "", inventory->host,
                               inventory->found);
        if (*inventory->fault)
            g_string_append_printf(list, " (%s)", inventory->fault);
    }
    if (count > MAX_HOSTS_NAMED)
        g_string_append_printf(list, ", and %d more", count - MAX_HOSTS_NAMED);
    return ks_intern(list->str);
}

int ks_count_devices(const GPtrArray *assigned, const char *backend)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    KS_FOR_EACH (const KsAssignedDevice, each, assigned)
        if (g_str_equal(each->device.backend, backend))
            g_hash_table_add(
                seen, g_strdup_printf("%s:%d", each->device.host, (int)each->device.ordinal));
    return (int)g_hash_table_size(seen);
}
