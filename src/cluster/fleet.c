#include "cluster/fleet.h"

#include <unistd.h>

#include "cluster/bitmap.h"
#include "cluster/machine.h"
#include "cluster/roll.h"
#include "cluster/stop.h"
#include "executor/probe.h"
#include "model/codec.h"

/* (rank, machine, CPUs, memory, accelerators, faults by backend). */
#define OFFER "(issxaa{sv}a{ss})"
/* (CPU unit, share, the offers of one host) */
#define OFFERS "(iba" OFFER ")"
/* (host, pid, seats as (device, shared, memory), stocks as (backend, found, fault, hidden)) */
#define CLAIM "(sia(a{sv}bx)a(sisb))"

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
    KsJob *job = data;
    ks_mail_push(job->mail);
    if (job->rank != 0 && ks_roll_beat_is_due(job))
        ks_roll_report(job, KS_MAIL_ALIVE, NULL);
    return !ks_stop_requested();
}

GVariant *ks_fleet_offer(KsJob *job, const KsRegistry *registry, KsSeek seek)
{
    int64_t memory_bytes = ks_machine_memory_bytes();
    GVariantBuilder devices = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    GVariantBuilder faults = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a{ss}"));
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) texts = ks_probe_all(registry, seek, found, go_on, job);
    GHashTableIter each;
    g_hash_table_iter_init(&each, texts);
    for (void *backend, *text; g_hash_table_iter_next(&each, &backend, &text);)
        g_variant_builder_add(&faults, "{ss}", backend, text);
    for (guint i = 0; i < found->len; i++) {
        KsDevice *device = found->pdata[i];
        device->cpus = ks_machine_cpus_near(device->pci);
        g_variant_builder_add_value(&devices, ks_record_encode(&ks_device_schema, device));
    }
    return g_variant_new(OFFER, job->rank, ks_machine_id(), ks_bitmap_text(job->cpus), memory_bytes,
                         &devices, &faults);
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
    g_autofree char *cpus = NULL;
    g_autoptr(GVariantIter) devices = NULL, faults = NULL;
    g_variant_get(offer, OFFER, &rank, NULL, &cpus, &memory_bytes, &devices, &faults);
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

/* The ranks that measure on a backend do so at the same time, so they divide the host's memory. */
static int64_t memory_share(const Node *node, const GArray *places, const char *backend)
{
    int sharers = 0;
    for (guint i = 0; i < places->len; i++)
        sharers += g_str_equal(g_array_index(places, KsPlaced, i).device.backend, backend);
    return node->memory_bytes / MAX(sharers, 1);
}

/* Whether a rank with a device of the backend cannot see that of another. */
static gboolean is_hidden(const Node *node, const GArray *places, const char *backend)
{
    for (guint i = 0; i < places->len && !g_str_equal(backend, KS_HOST_BACKEND); i++) {
        const KsPlaced *own = &g_array_index(places, KsPlaced, i);
        for (guint j = 0; j < places->len && g_str_equal(own->device.backend, backend); j++) {
            const KsDevice *other = &g_array_index(places, KsPlaced, j).device;
            if (g_str_equal(other->backend, backend) &&
                !ks_grant_sees(&g_array_index(node->grants, KsGrant, own->grant), other))
                return TRUE;
        }
    }
    return FALSE;
}

/* The node's first rank also reports what the node has. */
static GVariant *make_claim(const Node *node, const KsPlacement *placement,
                            const KsRegistry *registry)
{
    GVariantBuilder seats = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(a{sv}bx)"));
    GVariantBuilder stocks = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(sisb)"));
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
        g_variant_builder_add(&stocks, "(sisb)", backend,
                              GPOINTER_TO_INT(g_hash_table_lookup(placement->counts, backend)),
                              fault ? fault : "", is_hidden(node, placement->places, backend));
    }
    return g_variant_new(CLAIM, node->host, getpid(), &seats, &stocks);
}

static GVariant *claim_seats(const KsJob *job, const KsRegistry *registry, GVariant *letter)
{
    int unit, share;
    g_autoptr(GVariantIter) offers = NULL;
    g_variant_get(letter, OFFERS, &unit, &share, &offers);
    g_autoptr(GArray) grants = g_array_new(FALSE, FALSE, sizeof(KsGrant));
    g_array_set_clear_func(grants, clear_grant);
    g_autoptr(GHashTable) faults = g_hash_table_new(g_str_hash, g_str_equal);
    Node node = {ks_machine_host(), grants, .memory_bytes = INT64_MAX, .faults = faults};
    for (GVariant *offer; g_variant_iter_loop(offers, "@" OFFER, &offer);)
        take_offer(&node, job, offer);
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
    g_array_set_size(fleet->pids, rank);
    g_array_append_val(fleet->pids, pid);
    KsSeat seat = {.rank = rank};
    for (GVariant *fields; g_variant_iter_loop(seats, "(@a{sv}bx)", &fields, &seat.shared,
                                               &seat.host_memory_bytes);) {
        g_autofree KsDevice *device = ks_device_new();
        ks_record_decode(&ks_device_schema, device, fields);
        seat.device = *device;
        seat.cpus = binding_of(job, device);
        g_ptr_array_add(fleet->seats, g_memdup2(&seat, sizeof seat));
    }
    int found, hidden;
    for (const char *backend, *fault;
         g_variant_iter_next(stocks, "(&si&sb)", &backend, &found, &fault, &hidden);) {
        KsStock stock = {ks_intern(host), ks_intern(backend), found, ks_intern(fault), hidden};
        g_array_append_val(fleet->stocks, stock);
    }
}

GVariant *ks_fleet_claim(KsFleet *own, const KsJob *job, const KsRegistry *registry,
                         GVariant *offers)
{
    GVariant *claim = claim_seats(job, registry, offers);
    take_claim(own, job, job->rank, claim);
    return claim;
}

static const char *machine_of(GVariant *offer)
{
    const char *machine;
    g_variant_get_child(offer, 1, "&s", &machine);
    return ks_intern(machine);
}

/* Sends each rank the offers of its host, and returns those of rank 0's, floating. */
static GVariant *pass_on(KsJob *job, const GPtrArray *offers, KsCpuUnit unit, gboolean share)
{
    g_autoptr(GHashTable) by_machine =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    g_autofree GPtrArray **neighbours = g_new0(GPtrArray *, job->ranks);
    for (int rank = 0; rank < job->ranks; rank++) {
        if (job->peers[rank].lost)
            continue;
        char *machine = (char *)machine_of(offers->pdata[rank]);
        if (!g_hash_table_contains(by_machine, machine))
            g_hash_table_insert(by_machine, machine, g_ptr_array_new());
        neighbours[rank] = g_hash_table_lookup(by_machine, machine);
        g_ptr_array_add(neighbours[rank], offers->pdata[rank]);
    }
    GVariant *letter = NULL;
    for (int rank = job->ranks - 1; rank >= 0; rank--) {
        if (!neighbours[rank])
            continue;
        letter = g_variant_new(
            "(ib*)", unit, share,
            g_variant_new_array(NULL, (GVariant **)neighbours[rank]->pdata, neighbours[rank]->len));
        if (rank > 0)
            ks_mail_send(job->mail, rank, KS_MAIL_OFFERS, letter);
    }
    return letter;
}

KsFleet *ks_fleet_gather(KsJob *job, const KsRegistry *registry, KsSeek seek, KsCpuUnit unit,
                         gboolean share)
{
    ks_job_tell_all(job, KS_MAIL_SURVEY,
                    g_variant_new(KS_SURVEY, seek, ks_registry_descriptions(registry)));
    g_autoptr(GPtrArray) offers =
        ks_roll_collect(job, KS_MAIL_OFFER, ks_fleet_offer(job, registry, seek));
    if (ks_stop_requested())
        return NULL;
    g_autoptr(GVariant) own = pass_on(job, offers, unit, share);
    g_autoptr(GPtrArray) claims =
        ks_roll_collect(job, KS_MAIL_CLAIM, claim_seats(job, registry, own));
    if (ks_stop_requested())
        return NULL;
    KsFleet *fleet = ks_fleet_new();
    for (int rank = 0; rank < job->ranks; rank++)
        if (claims->pdata[rank])
            take_claim(fleet, job, rank, claims->pdata[rank]);
    return fleet;
}

KsFleet *ks_fleet_new(void)
{
    KsFleet *fleet = g_new(KsFleet, 1);
    *fleet = (KsFleet){g_ptr_array_new_with_free_func(seat_free),
                       g_array_new(FALSE, FALSE, sizeof(KsStock)),
                       g_array_new(FALSE, TRUE, sizeof(pid_t))};
    return fleet;
}

void ks_fleet_free(KsFleet *fleet)
{
    g_ptr_array_unref(fleet->seats);
    g_array_unref(fleet->stocks);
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
