#include "placement/placement.h"

#include "placement/bitmap.h"
#include "placement/matching.h"

typedef struct {
    hwloc_topology_t topology;
    const KsRankResources *ranks;
    int rank_count;
    const char *host;
    gboolean share;
    KsPlacement *placement;
    double quota_cpus; /* 0 if the ranks cannot exceed it */
} Node;

static double reachable_quota_cpus(const KsRankResources *ranks, int rank_count)
{
    g_auto(KsBitmap) all = hwloc_bitmap_alloc();
    double tightest = INFINITY;
    for (int r = 0; r < rank_count; r++) {
        hwloc_bitmap_or(all, all, ranks[r].cpus);
        if (ranks[r].quota_cpus > 0)
            tightest = MIN(tightest, ranks[r].quota_cpus);
    }
    return tightest < hwloc_bitmap_weight(all) ? tightest : 0;
}

/* Returns the cores for each device. A CPU unit that gets no whole one is taken back. Accelerators
 * stay, and share the cores, as they do under a binding to so few. */
static int divide_quota(Node *node, int *choices, gboolean are_cpus)
{
    if (node->quota_cpus == 0)
        return G_MAXINT;
    g_auto(KsBitmap) kept = hwloc_bitmap_alloc();
    for (int r = 0; r < node->rank_count; r++) {
        if (choices[r] < 0 || hwloc_bitmap_isset(kept, choices[r]))
            continue;
        if (hwloc_bitmap_weight(kept) < (int)node->quota_cpus) {
            hwloc_bitmap_set(kept, choices[r]);
        } else if (are_cpus) {
            choices[r] = -1;
            node->placement->quota_cpus = node->quota_cpus;
        }
    }
    return (int)node->quota_cpus / MAX(hwloc_bitmap_weight(kept), 1);
}

/* Keeps at most `cores` CPUs. Devices near the same cores take them in turn, by their `ordinal`. */
static void cut_to_quota(Node *node, hwloc_bitmap_t cpus, int cores, int ordinal)
{
    if (hwloc_bitmap_weight(cpus) <= cores)
        return;
    hwloc_bitmap_singlify_per_core(node->topology, cpus, 0);
    int count = hwloc_bitmap_weight(cpus),
        first = ordinal * cores % CLAMP((int)node->quota_cpus, 1, count);
    for (int cpu = -1, i = 0; (cpu = hwloc_bitmap_next(cpus, cpu)) >= 0; i++) {
        if ((i + count - first) % count >= cores) {
            hwloc_bitmap_clr(cpus, cpu);
            node->placement->quota_cpus = node->quota_cpus;
        }
    }
}

static void assign(Node *node, KsDevice device, int rank, const int *choices)
{
    KsAssignedDevice assigned = {device, rank};
    assigned.device.host = node->host;
    assigned.device.ordinal = choices[rank];
    for (int other = 0; other < node->rank_count; other++)
        assigned.shared |= other != rank && choices[other] == choices[rank];
    g_array_append_val(node->placement->assigned, assigned);
}

static gboolean is_same(const void *a, const void *b)
{
    const KsDevice *x = a, *y = b;
    return g_str_equal(x->uuid, y->uuid) && g_str_equal(x->backend, y->backend);
}

gboolean ks_rank_sees(const KsRankResources *resources, const KsDevice *accelerator)
{
    return g_ptr_array_find_with_equal_func(resources->accelerators, accelerator, is_same, NULL);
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
    for (int rank = 0; rank < node->rank_count; rank++) {
        KS_FOR_EACH (KsDevice, device, node->ranks[rank].accelerators)
            if (g_str_equal(device->backend, backend) &&
                !g_ptr_array_find_with_equal_func(devices, device, is_same, NULL))
                g_ptr_array_add(devices, device);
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
static gboolean is_anothers(const Node *node, int rank, const KsDevice *device)
{
    gboolean is_taken = FALSE;
    KS_FOR_EACH_STRUCT (const KsAssignedDevice, assigned, node->placement->assigned) {
        gboolean has_it = g_str_equal(assigned->device.uuid, device->uuid);
        if (has_it && assigned->rank == rank)
            return FALSE;
        is_taken |= has_it;
    }
    return is_taken;
}

static void place_accelerators(Node *node, const char *backend)
{
    g_autoptr(GPtrArray) devices = distinct_devices(node, backend);
    g_autofree int *fit = g_new0(int, (guint)node->rank_count * devices->len);
    for (int r = 0; r < node->rank_count; r++) {
        const KsRankResources *resources = &node->ranks[r];
        for (guint d = 0; d < devices->len; d++) {
            const KsDevice *device = devices->pdata[d];
            if (ks_rank_sees(resources, device) && !is_anothers(node, r, device))
                fit[r * devices->len + d] = 1 + is_near(device, resources->cpus);
        }
    }
    g_autofree int *choices = ks_match(fit, node->rank_count, devices->len, node->share);
    int cores = divide_quota(node, choices, FALSE);
    for (int r = 0; r < node->rank_count; r++) {
        if (choices[r] < 0)
            continue;
        KsDevice device = *(KsDevice *)devices->pdata[choices[r]];
        g_auto(KsBitmap) cpus = ks_bitmap_parse(device.cpus);
        hwloc_bitmap_and(cpus, cpus, node->ranks[r].cpus);
        if (hwloc_bitmap_iszero(cpus))
            hwloc_bitmap_copy(cpus, node->ranks[r].cpus);
        cut_to_quota(node, cpus, cores, choices[r]);
        device.cpus = ks_bitmap_text(cpus);
        assign(node, device, r, choices);
    }
    g_hash_table_insert(node->placement->counts, (char *)backend, GUINT_TO_POINTER(devices->len));
}

static void place_cpus(Node *node, KsCpuUnit unit)
{
    g_autoptr(GPtrArray) units = ks_cpu_units(node->topology, unit);
    g_autofree int *fit = g_new0(int, (guint)node->rank_count * units->len);
    g_auto(KsBitmap) overlap = hwloc_bitmap_alloc();
    int reached = 0;
    for (guint u = 0; u < units->len; u++) {
        int most = 0;
        for (int r = 0; r < node->rank_count; r++) {
            hwloc_bitmap_and(overlap, ((hwloc_obj_t)units->pdata[u])->cpuset, node->ranks[r].cpus);
            fit[r * units->len + u] = hwloc_bitmap_weight(overlap);
            most = MAX(most, fit[r * units->len + u]);
        }
        reached += most > 0;
    }
    g_autofree int *choices = ks_match(fit, node->rank_count, units->len, node->share);
    int cores = divide_quota(node, choices, TRUE);
    for (int r = 0; r < node->rank_count; r++) {
        if (choices[r] < 0)
            continue;
        hwloc_obj_t chosen = units->pdata[choices[r]];
        hwloc_bitmap_and(overlap, chosen->cpuset, node->ranks[r].cpus);
        cut_to_quota(node, overlap, cores, 0);
        assign(node, ks_cpu_device(node->topology, chosen, overlap, node->host), r, choices);
    }
    g_hash_table_insert(node->placement->counts, KS_HOST_BACKEND, GINT_TO_POINTER(reached));
}

KsPlacement *ks_placement_new(hwloc_topology_t topology, const KsRankResources *ranks,
                              int rank_count, const char *host, KsCpuUnit unit, gboolean share)
{
    KsPlacement *placement =
        KS_NEW(KsPlacement, g_array_new(FALSE, FALSE, sizeof(KsAssignedDevice)),
               g_hash_table_new(g_str_hash, g_str_equal));
    double quota_cpus = reachable_quota_cpus(ranks, rank_count);
    Node node = {topology, ranks, rank_count, host, share, placement, quota_cpus};
    for (int rank = 0; rank < rank_count; rank++)
        KS_FOR_EACH (const KsDevice, device, ranks[rank].accelerators)
            if (!g_hash_table_contains(placement->counts, device->backend))
                place_accelerators(&node, device->backend);
    place_cpus(&node, unit);
    return placement;
}

void ks_placement_free(KsPlacement *placement)
{
    g_array_unref(placement->assigned);
    g_hash_table_unref(placement->counts);
    g_free(placement);
}
