#include "cluster/fleet.h"

#include <unistd.h>

#include "cluster/bitmap.h"
#include "cluster/machine.h"
#include "cluster/stop.h"
#include "executor/probe.h"
#include "model/codec.h"

/* Between the ranks of a node: (rank, host, CPUs, memory, accelerators, faults by backend). */
#define OFFER "(issxaa{sv}a{ss})"
/* To rank 0: (host, pid, seats as (device, shared, memory), stocks as (backend, found, fault)). */
#define CLAIM "(sia(a{sv}bx)a(sis))"

/* The ranks on this one's host. */
typedef struct {
    const char *host;
    GArray *grants;
    int own;              /* this rank's grant */
    int64_t memory_bytes; /* for them all */
    GHashTable *faults;   /* by backend */
} Node;

static gboolean go_on(void *data)
{
    return !ks_stop_requested();
}

static GVariant *make_offer(const KsJob *job, const KsRegistry *registry)
{
    int64_t memory_bytes = ks_machine_memory_bytes();
    GVariantBuilder devices = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    GVariantBuilder faults = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a{ss}"));
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    const GPtrArray *backends = ks_registry_backends(registry);
    for (guint i = 0; i < backends->len; i++) {
        const KsBackendEntry *backend = backends->pdata[i];
        g_variant_builder_add(&faults, "{ss}", backend->name,
                              ks_probe_while(registry, backend, found, go_on, NULL));
    }
    for (guint i = 0; i < found->len; i++) {
        KsDevice *device = found->pdata[i];
        device->cpus = ks_machine_cpus_near(device->pci);
        g_variant_builder_add_value(&devices, ks_record_encode(&ks_device_schema, device));
    }
    return g_variant_new(OFFER, job->rank, ks_machine_host(), ks_bitmap_text(job->cpus),
                         memory_bytes, &devices, &faults);
}

static void clear_grant(void *data)
{
    KsGrant *grant = data;
    hwloc_bitmap_free(grant->cpus);
    g_ptr_array_unref(grant->accelerators);
}

static void take_offer(Node *node, const KsJob *job, GVariant *offer)
{
    int rank;
    gint64 memory_bytes;
    g_autofree char *host = NULL, *cpus = NULL;
    g_autoptr(GVariantIter) devices = NULL, faults = NULL;
    g_variant_get(offer, OFFER, &rank, &host, &cpus, &memory_bytes, &devices, &faults);
    if (!g_str_equal(host, node->host))
        return;
    if (rank == job->rank)
        node->own = (int)node->grants->len;
    node->memory_bytes = MIN(node->memory_bytes, memory_bytes);
    KsGrant grant = {ks_bitmap_parse(cpus), g_ptr_array_new_with_free_func(g_free)};
    for (GVariant *fields; g_variant_iter_loop(devices, "@a{sv}", &fields);) {
        KsDevice *device = ks_device_new();
        ks_record_decode(&ks_device_schema, device, fields);
        g_ptr_array_add(grant.accelerators, device);
    }
    g_array_append_val(node->grants, grant);
    for (const char *backend, *fault; g_variant_iter_next(faults, "{&s&s}", &backend, &fault);)
        if (*fault)
            g_hash_table_insert(node->faults, (char *)ks_intern(backend), (char *)ks_intern(fault));
}

static GPtrArray *exchange_offers(const KsJob *job, const KsRegistry *registry)
{
    MPI_Comm neighbours;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, job->rank, MPI_INFO_NULL,
                        &neighbours);
    GPtrArray *offers = ks_mpi_gather(neighbours, make_offer(job, registry), TRUE);
    MPI_Comm_free(&neighbours);
    return offers;
}

/* The ranks that measure on a backend do so at the same time, so they divide the host's memory. */
static int64_t memory_share(const Node *node, const GArray *places, const char *backend)
{
    int sharers = 0;
    for (guint i = 0; i < places->len; i++)
        sharers += g_str_equal(g_array_index(places, KsPlaced, i).device.backend, backend);
    return node->memory_bytes / MAX(sharers, 1);
}

/* The node's first rank also reports what the node has. */
static GVariant *make_claim(const Node *node, const KsPlacement *placement,
                            const KsRegistry *registry)
{
    GVariantBuilder seats = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(a{sv}bx)"));
    GVariantBuilder stocks = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(sis)"));
    for (guint i = 0; i < placement->places->len; i++) {
        const KsPlaced *place = &g_array_index(placement->places, KsPlaced, i);
        if (place->grant == node->own)
            g_variant_builder_add(
                &seats, "(@a{sv}bx)", ks_record_encode(&ks_device_schema, &place->device),
                place->shared, memory_share(node, placement->places, place->device.backend));
    }
    const GPtrArray *backends = ks_registry_backends(registry);
    for (guint i = 0; node->own == 0 && i < backends->len; i++) {
        const char *backend = ((const KsBackendEntry *)backends->pdata[i])->name;
        const char *fault = g_hash_table_lookup(node->faults, backend);
        g_variant_builder_add(&stocks, "(sis)", backend,
                              GPOINTER_TO_INT(g_hash_table_lookup(placement->counts, backend)),
                              fault ? fault : "");
    }
    return g_variant_new(CLAIM, node->host, getpid(), &seats, &stocks);
}

static GVariant *claim_seats(const KsJob *job, const KsRegistry *registry, KsCpuUnit unit,
                             gboolean share)
{
    g_autoptr(GPtrArray) offers = exchange_offers(job, registry);
    g_autoptr(GArray) grants = g_array_new(FALSE, FALSE, sizeof(KsGrant));
    g_array_set_clear_func(grants, clear_grant);
    g_autoptr(GHashTable) faults = g_hash_table_new(g_str_hash, g_str_equal);
    Node node = {ks_machine_host(), grants, .memory_bytes = INT64_MAX, .faults = faults};
    for (guint i = 0; i < offers->len; i++)
        take_offer(&node, job, offers->pdata[i]);
    g_autoptr(KsPlacement) placement =
        ks_place(job->topology, (KsGrant *)grants->data, (int)grants->len, node.host, unit, share);
    return make_claim(&node, placement, registry);
}

static void seat_free(void *data)
{
    KsSeat *seat = data;
    g_array_unref(seat->cpus);
    g_free(seat);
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

static void take_claim(KsFleet *fleet, const KsJob *job, int rank, GVariant *claim)
{
    g_autofree char *host = NULL;
    g_autoptr(GVariantIter) seats = NULL, stocks = NULL;
    pid_t pid;
    g_variant_get(claim, CLAIM, &host, &pid, &seats, &stocks);
    g_array_append_val(fleet->pids, pid);
    g_ptr_array_add(fleet->hosts, (char *)ks_intern(host));
    KsSeat seat = {.rank = rank};
    for (GVariant *fields; g_variant_iter_loop(seats, "(@a{sv}bx)", &fields, &seat.shared,
                                               &seat.host_memory_bytes);) {
        g_autofree KsDevice *device = ks_device_new();
        ks_record_decode(&ks_device_schema, device, fields);
        seat.device = *device;
        seat.cpus = binding_of(job, device);
        g_ptr_array_add(fleet->seats, g_memdup2(&seat, sizeof seat));
    }
    int found;
    for (const char *backend, *fault;
         g_variant_iter_next(stocks, "(&si&s)", &backend, &found, &fault);) {
        KsStock stock = {ks_intern(host), ks_intern(backend), found, ks_intern(fault)};
        g_array_append_val(fleet->stocks, stock);
    }
}

KsFleet *ks_fleet_gather(KsJob *job, const KsRegistry *registry, KsCpuUnit unit, gboolean share)
{
    KsFleet *fleet = g_new(KsFleet, 1);
    *fleet = (KsFleet){g_ptr_array_new_with_free_func(seat_free),
                       g_array_new(FALSE, FALSE, sizeof(KsStock)), g_ptr_array_new(),
                       g_array_new(FALSE, FALSE, sizeof(pid_t))};
    g_autoptr(GVariant) own = g_variant_ref_sink(claim_seats(job, registry, unit, share));
    g_autoptr(GPtrArray) claims = ks_mpi_gather(MPI_COMM_WORLD, own, FALSE);
    for (guint rank = 0; rank < claims->len; rank++)
        take_claim(fleet, job, (int)rank, claims->pdata[rank]);
    if (job->rank != 0)
        take_claim(fleet, job, job->rank, own);
    return fleet;
}

void ks_fleet_free(KsFleet *fleet)
{
    g_ptr_array_unref(fleet->seats);
    g_array_unref(fleet->stocks);
    g_ptr_array_unref(fleet->hosts);
    g_array_unref(fleet->pids);
    g_free(fleet);
}

const KsSeat *ks_fleet_seat(const KsFleet *fleet, int rank, const char *backend)
{
    for (guint i = 0; i < fleet->seats->len; i++) {
        const KsSeat *seat = fleet->seats->pdata[i];
        if (seat->rank == rank && g_str_equal(seat->device.backend, backend))
            return seat;
    }
    return NULL;
}

int ks_fleet_found(const KsFleet *fleet, const char *backend)
{
    int found = 0;
    for (guint i = 0; i < fleet->stocks->len; i++) {
        const KsStock *stock = &g_array_index(fleet->stocks, KsStock, i);
        found += g_str_equal(stock->backend, backend) ? stock->found : 0;
    }
    return found;
}

const char *ks_fleet_fault(const KsFleet *fleet, const char *backend)
{
    for (guint i = 0; i < fleet->stocks->len; i++) {
        const KsStock *stock = &g_array_index(fleet->stocks, KsStock, i);
        if (g_str_equal(stock->backend, backend) && *stock->fault)
            return stock->fault;
    }
    return "no device was found";
}
