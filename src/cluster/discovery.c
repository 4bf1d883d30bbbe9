#include "cluster/discovery.h"

#include "cluster/heartbeat.h"
#include "cluster/peers.h"
#include "cluster/stop.h"
#include "executor/probe.h"
#include "model/codec.h"
#include "placement/bitmap.h"
#include "placement/host_limits.h"
#include "placement/machine.h"

/* (rank, machine, CPUs, memory, CPU quota, accelerators, faults by backend). */
#define RESOURCES "(issxdaa{sv}a{ss})"
/* (CPU unit, share, the resources of one host) */
#define HOST_RESOURCES "(iba" RESOURCES ")"
/* (host, devices as (device, shared, memory), inventories as (backend, found, fault, hidden, CPU
 * quota)) */
#define ASSIGNED "(sa(a{sv}bx)a(sisbd))"

/* The ranks on this one's host. */
typedef struct {
    const char *host;
    GArray *ranks;
    int own;              /* this rank, among them */
    int64_t memory_bytes; /* for them all */
    GHashTable *faults;   /* by backend */
} Node;

static gboolean go_on(void *data)
{
    KsJob *job = data;
    ks_messages_push(job->messages);
    if (job->rank != 0 && ks_heartbeat_is_due(job))
        ks_heartbeat_send(job, KS_MESSAGE_HEARTBEAT, NULL);
    return !ks_stop_requested();
}

GVariant *ks_discover_resources(KsJob *job, const KsRegistry *registry, KsGpuSearch gpu_search)
{
    int64_t memory_bytes = ks_host_memory_bytes();
    GVariantBuilder devices = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    GVariantBuilder faults = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a{ss}"));
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) texts = ks_probe_all(registry, gpu_search, found, go_on, job);
    GHashTableIter each;
    g_hash_table_iter_init(&each, texts);
    for (void *backend, *text; g_hash_table_iter_next(&each, &backend, &text);)
        g_variant_builder_add(&faults, "{ss}", backend, text);
    KS_FOR_EACH (KsDevice, device, found) {
        device->cpus = ks_machine_cpus_near(device->pci);
        g_variant_builder_add_value(&devices, ks_record_encode(&ks_device_schema, device));
    }
    return g_variant_new(RESOURCES, job->rank, ks_machine_id(), ks_bitmap_text(job->cpus),
                         memory_bytes, ks_host_quota_cpus(), &devices, &faults);
}

static void clear_resources(void *data)
{
    KsRankResources *resources = data;
    hwloc_bitmap_free(resources->cpus);
    g_ptr_array_unref(resources->accelerators);
}

static void add_rank(Node *node, const KsJob *job, GVariant *report)
{
    int rank;
    gint64 memory_bytes;
    double quota_cpus;
    g_autofree char *cpus = NULL;
    g_autoptr(GVariantIter) devices = NULL, faults = NULL;
    g_variant_get(report, RESOURCES, &rank, NULL, &cpus, &memory_bytes, &quota_cpus, &devices,
                  &faults);
    if (rank == job->rank)
        node->own = (int)node->ranks->len;
    node->memory_bytes = MIN(node->memory_bytes, memory_bytes);
    KsRankResources resources = {ks_bitmap_parse(cpus), g_ptr_array_new_with_free_func(g_free),
                                 quota_cpus};
    for (GVariant *fields; g_variant_iter_loop(devices, "@a{sv}", &fields);)
        g_ptr_array_add(resources.accelerators, ks_record_decode(&ks_device_schema, fields));
    g_array_append_val(node->ranks, resources);
    for (const char *backend, *fault; g_variant_iter_next(faults, "{&s&s}", &backend, &fault);)
        if (*fault)
            g_hash_table_insert(node->faults, (char *)ks_intern(backend), (char *)ks_intern(fault));
}

/* The ranks that measure on a backend do so at the same time, so they divide the host's memory. */
static int64_t memory_share(const Node *node, const GArray *assigned, const char *backend)
{
    int sharers = 0;
    KS_FOR_EACH_STRUCT (const KsAssignedDevice, each, assigned)
        sharers += g_str_equal(each->device.backend, backend);
    return node->memory_bytes / MAX(sharers, 1);
}

/* Whether a rank with a device of the backend cannot see that of another. */
static gboolean is_hidden(const Node *node, const GArray *assigned, const char *backend)
{
    KS_FOR_EACH_STRUCT (const KsAssignedDevice, own, assigned) {
        if (g_str_equal(backend, KS_HOST_BACKEND) || !g_str_equal(own->device.backend, backend))
            continue;
        const KsRankResources *rank = &g_array_index(node->ranks, KsRankResources, own->rank);
        KS_FOR_EACH_STRUCT (const KsAssignedDevice, other, assigned)
            if (g_str_equal(other->device.backend, backend) && !ks_rank_sees(rank, &other->device))
                return TRUE;
    }
    return FALSE;
}

/* The node's first rank also reports what the node has. */
static GVariant *encode_assigned(const Node *node, const KsPlacement *placement,
                                 const KsRegistry *registry)
{
    GVariantBuilder devices = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(a{sv}bx)"));
    GVariantBuilder inventories = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(sisbd)"));
    KS_FOR_EACH_STRUCT (const KsAssignedDevice, each, placement->assigned)
        if (each->rank == node->own)
            g_variant_builder_add(&devices, "(@a{sv}bx)",
                                  ks_record_encode(&ks_device_schema, &each->device), each->shared,
                                  memory_share(node, placement->assigned, each->device.backend));
    for (guint i = 0; node->own == 0 && i < registry->backends->len; i++) {
        const char *backend = ((const KsBackendEntry *)registry->backends->pdata[i])->name;
        const char *fault = g_hash_table_lookup(node->faults, backend);
        g_variant_builder_add(&inventories, "(sisbd)", backend,
                              GPOINTER_TO_INT(g_hash_table_lookup(placement->counts, backend)),
                              fault ? fault : "", is_hidden(node, placement->assigned, backend),
                              placement->quota_cpus);
    }
    return g_variant_new(ASSIGNED, node->host, &devices, &inventories);
}

static GVariant *assign_devices(const KsJob *job, const KsRegistry *registry, GVariant *message)
{
    int unit, share;
    g_autoptr(GVariantIter) reports = NULL;
    g_variant_get(message, HOST_RESOURCES, &unit, &share, &reports);
    g_autoptr(GArray) ranks = g_array_new(FALSE, FALSE, sizeof(KsRankResources));
    g_array_set_clear_func(ranks, clear_resources);
    g_autoptr(GHashTable) faults = g_hash_table_new(g_str_hash, g_str_equal);
    Node node = {ks_machine_host(), ranks, .memory_bytes = INT64_MAX, .faults = faults};
    for (GVariant *report; g_variant_iter_loop(reports, "@" RESOURCES, &report);)
        add_rank(&node, job, report);
    g_autoptr(KsPlacement) placement = ks_placement_new(
        job->topology, (KsRankResources *)ranks->data, (int)ranks->len, node.host, unit, share);
    return encode_assigned(&node, placement, registry);
}

/* A synthetic machine's CPUs do not exist, so nothing is bound to them. */
static GArray *binding_of(const KsJob *job, const KsDevice *device)
{
    GArray *cpus = g_array_new(FALSE, FALSE, sizeof(int));
    g_auto(KsBitmap) set =
        ks_bitmap_parse(hwloc_topology_is_thissystem(job->topology) ? device->cpus : "");
    for (int cpu = -1; (cpu = hwloc_bitmap_next(set, cpu)) >= 0;)
        g_array_append_val(cpus, cpu);
    return cpus;
}

static void add_assigned(KsFleet *fleet, const KsJob *job, int rank, GVariant *answer)
{
    g_autofree char *host = NULL;
    g_autoptr(GVariantIter) devices = NULL, inventories = NULL;
    g_variant_get(answer, ASSIGNED, &host, &devices, &inventories);
    KsAssignedDevice assigned = {.rank = rank};
    for (GVariant *fields; g_variant_iter_loop(devices, "(@a{sv}bx)", &fields, &assigned.shared,
                                               &assigned.host_memory_bytes);) {
        g_autofree KsDevice *device = ks_record_decode(&ks_device_schema, fields);
        assigned.device = *device;
        assigned.cpus = binding_of(job, device);
        g_ptr_array_add(fleet->assigned, g_memdup2(&assigned, sizeof assigned));
    }
    int found, hidden;
    double quota_cpus;
    for (const char *backend, *fault; g_variant_iter_next(inventories, "(&si&sbd)", &backend,
                                                          &found, &fault, &hidden, &quota_cpus);) {
        KsHostInventory inventory = {ks_intern(host), ks_intern(backend), found, ks_intern(fault),
                                     hidden,          quota_cpus};
        g_array_append_val(fleet->inventories, inventory);
    }
}

GVariant *ks_discover_assigned(KsFleet *own, const KsJob *job, const KsRegistry *registry,
                               GVariant *reports)
{
    GVariant *answer = assign_devices(job, registry, reports);
    add_assigned(own, job, job->rank, answer);
    return answer;
}

static const char *machine_of(GVariant *report)
{
    const char *machine;
    g_variant_get_child(report, 1, "&s", &machine);
    return ks_intern(machine);
}

/* Sends each rank the resources of its host, and returns those of rank 0's, floating. */
static GVariant *send_host_resources(KsJob *job, const GPtrArray *reports, KsCpuUnit unit,
                                     gboolean share)
{
    g_autoptr(GHashTable) by_machine =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    g_autofree GPtrArray **neighbours = g_new0(GPtrArray *, job->ranks);
    for (int rank = 0; rank < job->ranks; rank++) {
        if (job->peers[rank].lost)
            continue;
        char *machine = (char *)machine_of(reports->pdata[rank]);
        if (!g_hash_table_contains(by_machine, machine))
            g_hash_table_insert(by_machine, machine, g_ptr_array_new());
        neighbours[rank] = g_hash_table_lookup(by_machine, machine);
        g_ptr_array_add(neighbours[rank], reports->pdata[rank]);
    }
    GVariant *message = NULL;
    for (int rank = job->ranks - 1; rank >= 0; rank--) {
        if (!neighbours[rank])
            continue;
        message = g_variant_new(
            "(ib*)", unit, share,
            g_variant_new_array(NULL, (GVariant **)neighbours[rank]->pdata, neighbours[rank]->len));
        if (rank > 0)
            ks_messages_send(job->messages, rank, KS_MESSAGE_HOST_RESOURCES, message);
    }
    return message;
}

KsFleet *ks_discover_fleet(KsJob *job, const KsRegistry *registry, KsGpuSearch gpu_search,
                           KsCpuUnit unit, gboolean share)
{
    ks_peers_send(job, KS_MESSAGE_DISCOVER,
                  g_variant_new(KS_DISCOVER, gpu_search, ks_registry_descriptions(registry)));
    g_autoptr(GPtrArray) reports = ks_peers_collect(
        job, KS_MESSAGE_RESOURCES, ks_discover_resources(job, registry, gpu_search));
    if (ks_stop_requested())
        return NULL;
    g_autoptr(GVariant) own = send_host_resources(job, reports, unit, share);
    g_autoptr(GPtrArray) answers =
        ks_peers_collect(job, KS_MESSAGE_ASSIGNED, assign_devices(job, registry, own));
    if (ks_stop_requested())
        return NULL;
    KsFleet *fleet = ks_fleet_new();
    for (int rank = 0; rank < job->ranks; rank++)
        if (answers->pdata[rank])
            add_assigned(fleet, job, rank, answers->pdata[rank]);
    return fleet;
}
