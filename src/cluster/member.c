#include "cluster/member.h"

#include "cluster/heartbeat.h"
#include "cluster/relay.h"
#include "cluster/stop.h"
#include "cluster/watchdog.h"
#include "executor/binding.h"
#include "executor/run_case.h"
#include "executor/signals.h"
#include "model/clock.h"
#include "model/codec.h"

#define REQUEST "(@a{sv}@ai)"

typedef struct {
    KsTeam team; /* first, so that the callbacks find the rest */
    MPI_Comm comm;
    int64_t steps;
} Team;

struct KsMember {
    KsJob *job;
    const KsFleet *fleet;
    const KsRegistry *registry;
    KsSupervisor *supervisor;
    GHashTable *devices; /* by backend */
    /* Of the case in flight */
    Team team;
    const KsOpenDevice *device;
    void (*take_over)(void *data);
    void *data;
};

/* Members take the same steps, so in a hang the one with the fewest keeps the others waiting. */
static MPI_Comm take_step(const void *team)
{
    ((Team *)team)->steps++;
    return ((const Team *)team)->comm;
}

static void barrier(const ks_group *group)
{
    MPI_Barrier(take_step(group));
}

static void broadcast(const ks_group *group, void *data, int bytes, int root)
{
    MPI_Bcast(data, bytes, MPI_BYTE, root, take_step(group));
}

static void maximum(const KsTeam *team, double *values, int count)
{
    MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_MAX, take_step(team));
}

static gboolean any_of(const KsTeam *team, gboolean own)
{
    double value = own;
    maximum(team, &value, 1);
    return value > 0;
}

KsMember *ks_member_new(KsJob *job, const KsFleet *fleet, const KsRegistry *registry,
                        KsSupervisor *supervisor)
{
    return KS_NEW(
        KsMember, job, fleet, registry, supervisor,
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)ks_device_close));
}

void ks_member_free(KsMember *member)
{
    g_hash_table_unref(member->devices);
    g_free(member);
}

GVariant *ks_member_request(const KsResult *row, const GPtrArray *group)
{
    GVariantBuilder ranks = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("ai"));
    for (guint i = 0; i < group->len; i++)
        g_variant_builder_add(&ranks, "i", ((const KsAssignedDevice *)group->pdata[i])->rank);
    return g_variant_new(REQUEST, ks_result_encode(row), g_variant_builder_end(&ranks));
}

static void join_team(Team *team, GVariant *ranks, gboolean shared)
{
    gsize count = 0;
    const int *rank = g_variant_get_fixed_array(ranks, &count, sizeof *rank);
    MPI_Group world, group;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, (int)count, rank, &group);
    MPI_Comm_create_group(MPI_COMM_WORLD, group, 0, &team->comm);
    team->team = (KsTeam){
        {0, (int)count, &team->comm, shared, barrier, broadcast}, maximum, ks_stop_requested};
    MPI_Comm_rank(team->comm, &team->team.group.rank);
    MPI_Group_free(&group);
    MPI_Group_free(&world);
    team->steps = 0;
}

static void send_reading(const KsMember *member, KsOpenDevice *device, const char *uuid)
{
    g_autofree KsReading *reading = ks_record_new(&ks_reading_schema);
    if (ks_device_read_sensors(device, reading))
        ks_heartbeat_send(member->job, KS_MESSAGE_HEARTBEAT,
                          g_variant_new_parsed("[(%s, %@a{sv})]", uuid,
                                               ks_record_encode(&ks_reading_schema, reading)));
}

static KsOpenDevice *open_device_for(KsMember *member, const KsAssignedDevice *assigned,
                                     const KsCase *spec)
{
    KsOpenDevice *device = g_hash_table_lookup(member->devices, assigned->device.backend);
    if (!device) {
        device = ks_device_open(member->registry, assigned->device.backend, assigned->device.uuid,
                                1, assigned->host_memory_bytes);
        g_hash_table_insert(member->devices, (char *)assigned->device.backend, device);
        send_reading(member, device, assigned->device.uuid);
    }
    device->threads = ks_assigned_threads(assigned, spec);
    return device;
}

static void report_progress(void *data)
{
    KsMember *member = data;
    ks_watchdog_renew();
    if (member->team.team.group.rank == 0) {
        ks_messages_send(member->job->messages, 0, KS_MESSAGE_PROGRESS, NULL);
        ks_messages_push(member->job->messages);
    }
}

static void on_timeout(int fatal_signal, void *data)
{
    KsMember *member = data;
    KsJob *job = member->job;
    const char *fault = member->device ? member->device->own_fault : NULL;
    ks_heartbeat_is_due(job);
    ks_heartbeat_send(job, KS_MESSAGE_STUCK,
                      g_variant_new(KS_STUCK, fatal_signal, member->team.steps,
                                    fault ? ks_intern(fault) : "", FALSE));
    if (member->take_over)
        member->take_over(member->data);
    for (;; ks_sleep_s(10e-3))
        ks_messages_push(job->messages);
}

/* NULL if the job was suspended meanwhile, which spoils the times. */
static KsResult *measure(KsMember *member, const KsAssignedDevice *assigned, const KsResult *blank)
{
    double start_s = ks_now_s();
    g_autoptr(KsResult) row = ks_result_copy(blank);
    KsOpenDevice *device = open_device_for(member, assigned, &row->spec);
    member->device = device;
    device->listener = (KsListener){member, .progress = report_progress};
    ks_was_suspended();
    ks_run_case(device, &member->team.team, row);
    row->wall_s = ks_now_s() - start_s;
    send_reading(member, device, assigned->device.uuid);
    report_progress(member);
    return any_of(&member->team.team, ks_was_suspended()) ? NULL : g_steal_pointer(&row);
}

static KsResult *measure_in_rank(KsMember *member, const KsAssignedDevice *assigned,
                                 KsResult *blank)
{
    ks_supervisor_stop(member->supervisor);
    ks_bind_to_cpus((const int *)assigned->cpus->data, (int)assigned->cpus->len, NULL);
    g_debug("measuring %s %s %s with %s on %s", blank->spec.op, blank->spec.dtype,
            blank->spec.problem, blank->spec.impl, blank->members);
    KsResult *row = measure(member, assigned, blank);
    row = row ? row : measure(member, assigned, blank);
    if (!row)
        ks_result_mark_not_run(blank, KS_INTERRUPTED, KS_SUSPENDED);
    return row ? row : ks_result_copy(blank);
}

/* On a CPU, a rank that spins for its executor would take a core from it. */
static gboolean must_stay_in_rank(const KsMember *member, const KsAssignedDevice *assigned,
                                  const KsCase *spec)
{
    const KsImplEntry *entry =
        ks_registry_impl(member->registry, spec->op, spec->backend, spec->impl);
    return ks_assigned_is_cpu(assigned) || (ks_impl_load(entry, NULL) && entry->module->links_mpi);
}

void ks_member_take_part(KsMember *member, GVariant *request, void (*take_over)(void *data),
                         void *data)
{
    g_autoptr(GVariant) fields = NULL, ranks = NULL;
    g_variant_get(request, REQUEST, &fields, &ranks);
    g_autoptr(KsResult) blank = ks_result_decode(fields);
    const KsCase *spec = &blank->spec;
    const KsAssignedDevice *assigned =
        ks_fleet_device(member->fleet, member->job->rank, spec->backend);
    Team *team = &member->team;
    team->steps = -1;
    member->device = NULL;
    member->take_over = take_over;
    member->data = data;
    gboolean stays = must_stay_in_rank(member, assigned, spec);
    ks_watchdog_start(spec->timeout_s + (stays ? 0 : 2 * KS_START_TIMEOUT_S), on_timeout, member);
    join_team(team, ranks, blank->shared != 0);
    KsRelayOutcome outcome = {0};
    if (any_of(&team->team, stays))
        outcome.result = measure_in_rank(member, assigned, blank);
    else
        outcome = ks_relay(member->job, member->supervisor, team->comm, assigned, blank);
    g_autoptr(KsResult) row = outcome.result;
    gboolean interrupted = any_of(&team->team, ks_stop_requested());
    MPI_Comm_free(&team->comm);
    ks_watchdog_stop();
    if (ks_supervisor_is_busy(member->supervisor))
        ks_supervisor_stop(member->supervisor);
    if (!row && !interrupted)
        ks_heartbeat_send(
            member->job, KS_MESSAGE_STUCK,
            g_variant_new(KS_STUCK, outcome.fatal_signal, outcome.steps, outcome.fault, TRUE));
    else if (team->team.group.rank == 0)
        ks_heartbeat_send(member->job, KS_MESSAGE_RESULT,
                          interrupted ? NULL : ks_result_encode(row));
}
