#include "store/device_index.h"

KsDeviceIndex ks_device_index_new(void)
{
    return (KsDeviceIndex){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                           g_hash_table_new(g_str_hash, g_str_equal)};
}

void ks_device_index_clear(KsDeviceIndex *index)
{
    g_hash_table_unref(index->known);
    g_hash_table_unref(index->present);
}

/* Which cores a GPU's rank ran on, and its number in the job, do not make it another device. */
static char *identity_of(const KsDevice *device)
{
    KsDevice same = *device;
    same.cpus = "";
    same.ordinal = -1;
    GString *identity = g_string_new("");
    KS_FOR_EACH_FIELD (field, &ks_device_schema)
        ks_value_append(g_string_append_c(identity, '\n'), ks_field_get(field, &same));
    return g_string_free(identity, FALSE);
}

static char *key_of(const char *backend, const char *uuid)
{
    return (char *)(backend ? ks_intern_printf("%s %s", backend, uuid) : uuid);
}

void ks_device_index_load(KsDeviceIndex *index, const GPtrArray *devices)
{
    for (guint row = 0; row < devices->len; row++)
        g_hash_table_insert(index->known, identity_of(devices->pdata[row]),
                            GUINT_TO_POINTER(row + 1));
}

int64_t ks_device_index_add(KsDeviceIndex *index, const KsDevice *device, guint new_row)
{
    char *identity = identity_of(device);
    void *known = g_hash_table_lookup(index->known, identity);
    void *number = known ? known : GUINT_TO_POINTER(new_row + 1);
    g_hash_table_insert(index->known, identity, number);
    g_hash_table_insert(index->present, key_of(NULL, device->uuid), number);
    g_hash_table_insert(index->present, key_of(device->backend, device->uuid), number);
    return GPOINTER_TO_INT(number) - 1;
}

int64_t ks_device_index_row(const KsDeviceIndex *index, const char *backend, const char *uuid)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(index->present, key_of(backend, uuid))) - 1;
}
