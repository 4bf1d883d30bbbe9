#include "cluster/placement.h"

#include "cluster/allot.h"
#include "cluster/bitmap.h"
#include "cluster/cpu_unit.h"

typedef struct {
    hwloc_topology_t topology;
    const KsGrant *grants;
    int grant_count;
    const char *host;
    gboolean share;
    KsPlacement *placement;
} Node;

static void add_place(Node *node, KsDevice device, int grant, const int *choices)
{
    KsPlaced place = {device, grant};
    place.device.host = node->host;
    place.device.ordinal = choices[grant];
    for (int other = 0; other < node->grant_count; other++)
        place.shared |= other != grant && choices[other] == choices[grant];
    g_array_append_val(node->placement->places, place);
}

static gboolean has_uuid(const void *device, const void *uuid)
{
    return g_str_equal(((const KsDevice *)device)->uuid, uuid);
}

static gboolean is_same(const void *a, const void *b)
{
    const KsDevice *x = a, *y = b;
    return has_uuid(x, y->uuid) && g_str_equal(x->backend, y->backend);
}

gboolean ks_grant_sees(const KsGrant *grant, const KsDevice *accelerator)
{
    return g_ptr_array_find_with_equal_func(grant->accelerators, accelerator, is_same, NULL);
}

static int compare_addresses(const void *a, const void *b)
{
    const KsDevice *x = *(KsDevice *const *)a, *y = *(KsDevice *const *)b;
    int order = strcmp(x->pci, y->pci);
    return order ? order : strcmp(x->uuid, y->uuid);
}

/* Ranks may each see their own device as number 0, so only UUIDs tell devices apart. */
static GPtrArray *distinct_devices(const Node *node, const char *backend)
{
    GPtrArray *devices = g_ptr_array_new();
    for (int grant = 0; grant < node->grant_count; grant++) {
        const GPtrArray *seen = node->grants[grant].accelerators;
        for (guint i = 0; i < seen->len; i++) {
            KsDevice *device = seen->pdata[i];
            if (g_str_equal(device->backend, backend) &&
                !g_ptr_array_find_with_equal_func(devices, device->uuid, has_uuid, NULL))
                g_ptr_array_add(devices, device);
        }
    }
    g_ptr_array_sort(devices, compare_addresses);
    return devices;
}

static gboolean is_near(const KsDevice *device, hwloc_const_bitmap_t cpus)
{
    g_auto(KsBitmap) near = ks_bitmap_parse(device->cpus);
    return hwloc_bitmap_intersects(near, cpus);
}

/* A GPU that two backends see goes to the same ranks under both, which take it in turns. */
static gboolean is_anothers(const Node *node, int grant, const KsDevice *device)
{
    gboolean is_taken = FALSE;
    for (guint i = 0; i < node->placement->places->len; i++) {
        const KsPlaced *place = &g_array_index(node->placement->places, KsPlaced, i);
        if (has_uuid(&place->device, device->uuid) && place->grant == grant)
            return FALSE;
        is_taken |= has_uuid(&place->device, device->uuid);
    }
    return is_taken;
}

static void place_accelerators(Node *node, const char *backend)
{
    g_autoptr(GPtrArray) devices = distinct_devices(node, backend);
    g_autofree int *fit = g_new0(int, (guint)node->grant_count * devices->len);
    for (int g = 0; g < node->grant_count; g++) {
        const KsGrant *grant = &node->grants[g];
        for (guint d = 0; d < devices->len; d++) {
            const KsDevice *device = devices->pdata[d];
            if (ks_grant_sees(grant, device) && !is_anothers(node, g, device))
                fit[g * devices->len + d] = 1 + is_near(device, grant->cpus);
        }
    }
    g_autofree int *choices = ks_allot(fit, node->grant_count, devices->len, node->share);
    for (int g = 0; g < node->grant_count; g++) {
        if (choices[g] < 0)
            continue;
        KsDevice device = *(KsDevice *)devices->pdata[choices[g]];
        g_auto(KsBitmap) cpus = ks_bitmap_parse(device.cpus);
        hwloc_bitmap_and(cpus, cpus, node->grants[g].cpus);
        device.cpus = ks_bitmap_text(hwloc_bitmap_iszero(cpus) ? node->grants[g].cpus : cpus);
        add_place(node, device, g, choices);
    }
    g_hash_table_insert(node->placement->counts, (char *)backend, GUINT_TO_POINTER(devices->len));
}

static void place_cpus(Node *node, KsCpuUnit unit)
{
    g_autoptr(GPtrArray) units = ks_cpu_units(node->topology, unit);
    g_autofree int *fit = g_new0(int, (guint)node->grant_count * units->len);
    g_auto(KsBitmap) overlap = hwloc_bitmap_alloc();
    int reached = 0;
    for (guint u = 0; u < units->len; u++) {
        int most = 0;
        for (int g = 0; g < node->grant_count; g++) {
            hwloc_bitmap_and(overlap, ((hwloc_obj_t)units->pdata[u])->cpuset, node->grants[g].cpus);
            fit[g * units->len + u] = hwloc_bitmap_weight(overlap);
            most = MAX(most, fit[g * units->len + u]);
        }
        reached += most > 0;
    }
    g_autofree int *choices = ks_allot(fit, node->grant_count, units->len, node->share);
    for (int g = 0; g < node->grant_count; g++)
        if (choices[g] >= 0)
            add_place(node,
                      ks_cpu_device(node->topology, units->pdata[choices[g]], node->grants[g].cpus,
                                    node->host),
                      g, choices);
    g_hash_table_insert(node->placement->counts, KS_HOST_BACKEND, GINT_TO_POINTER(reached));
}

KsPlacement *ks_place(hwloc_topology_t topology, const KsGrant *grants, int grant_count,
                      const char *host, KsCpuUnit unit, gboolean share)
{
    KsPlacement *placement = g_new(KsPlacement, 1);
    *placement = (KsPlacement){g_array_new(FALSE, FALSE, sizeof(KsPlaced)),
                               g_hash_table_new(g_str_hash, g_str_equal)};
    Node node = {topology, grants, grant_count, host, share, placement};
    for (int grant = 0; grant < grant_count; grant++) {
        for (guint i = 0; i < grants[grant].accelerators->len; i++) {
            const KsDevice *device = grants[grant].accelerators->pdata[i];
            if (!g_hash_table_contains(placement->counts, device->backend))
                place_accelerators(&node, device->backend);
        }
    }
    place_cpus(&node, unit);
    return placement;
}

void ks_placement_free(KsPlacement *placement)
{
    g_array_unref(placement->places);
    g_hash_table_unref(placement->counts);
    g_free(placement);
}
