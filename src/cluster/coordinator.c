#include "cluster/coordinator.h"

#include "cluster/collective.h"
#include "cluster/heartbeat.h"
#include "cluster/peers.h"
#include "cluster/stop.h"
#include "executor/binding.h"
#include "executor/supervisor.h"
#include "model/codec.h"

#define LONGEST_PAUSE_S 4e-3
#define TICK_S 0.1

/* In a large job, rank 0 measures nothing on its CPU while results come in faster than this: each
 * interrupts a core that the case would be using. */
#define LARGE_JOB_RANKS 32
#define BUSY_RESULTS_PER_S 40.0

struct KsCoordinator {
    KsJob *job;
    const KsFleet *fleet;
    const KsRegistry *registry;
    KsRecorder *recorder;
    KsHealth *health;
    KsSupervisor *supervisor; /* of rank 0's own executor */
    KsMember *member;         /* from the first collective on */
    KsSchedule *schedule;     /* of this pass */
    double ticked_at_s;
    double results_per_s; /* of the other ranks, over the last second or so */
};

KsCoordinator *ks_coordinator_new(KsJob *job, const KsFleet *fleet, const KsRegistry *registry,
                                  KsRecorder *recorder)
{
    KsCoordinator self = {job,      fleet,           registry,
                          recorder, ks_health_new(), ks_supervisor_new(registry)};
    KS_FOR_EACH (const KsAssignedDevice, assigned, fleet->assigned) {
        const KsDevice *device = &assigned->device;
        if (!g_hash_table_contains(recorder->at_fault, device->uuid))
            continue;
        ks_health_retire(self.health, device);
        ks_recorder_fail(
            recorder,
            ks_intern_printf(
                "%s stays retired, since it broke a collective; --retry-failed tries it again",
                ks_device_name(device->host, device->uuid)));
    }
    return g_memdup2(&self, sizeof self);
}

void ks_coordinator_free(KsCoordinator *self)
{
    g_clear_pointer(&self->member, ks_member_free);
    ks_supervisor_free(self->supervisor);
    ks_health_free(self->health);
    g_free(self);
}

static gboolean must_stop(const KsCoordinator *self)
{
    return ks_stop_requested() || ks_store_fault(self->recorder->store);
}

/* If the device measures no more, says so in the row. */
static gboolean mark_if_gone(const KsCoordinator *self, const KsAssignedDevice *assigned,
                             KsResult *row)
{
    const KsDevice *device = &assigned->device;
    const char *lost = self->job->peers[assigned->rank].lost;
    if (ks_health_is_retired(self->health, device))
        ks_result_mark_not_run(
            row, KS_DEVICE_RETIRED,
            ks_intern_printf("%s was retired", ks_device_name(device->host, device->uuid)));
    else if (lost)
        ks_result_mark_not_run(row, KS_RANK_LOST, lost);
    return ks_result_was_not_run(row);
}

static KsResult *row_not_run(const KsCoordinator *self, KsScheduledCase scheduled)
{
    KsResult *row = ks_result_begin(scheduled.assigned, scheduled.spec);
    mark_if_gone(self, scheduled.assigned, row);
    return row;
}

static void hand_out(KsCoordinator *self)
{
    KsScheduledCase next;
    while (ks_schedule_next(self->schedule, &next)) {
        if (next.assigned->rank == 0)
            ks_supervisor_start(self->supervisor, next.assigned, next.spec);
        else
            ks_messages_send(self->job->messages, next.assigned->rank, KS_MESSAGE_CASE,
                             ks_case_encode(next.spec));
    }
    if (ks_schedule_take_start(self->schedule)) {
        g_debug("starting all devices together");
        ks_peers_send(self->job, KS_MESSAGE_START, NULL);
        ks_supervisor_release(self->supervisor);
    }
    while (ks_schedule_take_unplaceable(self->schedule, &next))
        ks_recorder_add(self->recorder, row_not_run(self, next));
}

/* A sick device may answer `oom` or `unavailable` as well. */
static KsOutcome outcome_of(const KsResult *result)
{
    ks_status status = ks_result_status(result);
    if (status == KS_UNSUPPORTED || ks_result_was_not_run(result))
        return KS_UNTRIED;
    return status == KS_OK ? KS_PASSED : KS_FAILED;
}

static void report_faulty_devices(KsCoordinator *self)
{
    for (const KsDevice *device; (device = ks_health_take_faulty(self->health));) {
        const char *name = ks_device_name(device->host, device->uuid);
        ks_recorder_fail(
            self->recorder,
            ks_health_is_retired(self->health, device)
                ? ks_intern_printf("%s is retired, after %d such cases in a row", name,
                                   KS_FAULTS_TO_RETIRE)
                : ks_intern_printf("%s failed a case that another %s passed", name, device->model));
    }
}

/* The rank gets its next case before this one is stored, and works meanwhile. */
static void on_result(KsCoordinator *self, int rank, KsResult *result)
{
    gboolean is_row = ks_schedule_finish(self->schedule, rank, outcome_of(result), result->wall_s);
    self->results_per_s += rank != 0;
    report_faulty_devices(self);
    hand_out(self);
    (is_row ? ks_recorder_add : ks_recorder_add_attempt)(self->recorder, result);
}

static void on_readings(KsCoordinator *self, int rank, GVariant *body)
{
    ks_recorder_add_readings(self->recorder, self->job->peers[rank].host, body);
}

static void tick_recorder(KsCoordinator *self)
{
    g_autoptr(GVariant) readings = ks_supervisor_take_readings(self->supervisor);
    on_readings(self, 0, readings);
    ks_recorder_tick(self->recorder);
}

static void drop_lost_ranks(KsCoordinator *self)
{
    KsScheduledCase in_flight;
    for (int rank = 1; rank < self->job->ranks; rank++)
        if (self->job->peers[rank].lost && ks_schedule_lose(self->schedule, rank, &in_flight))
            ks_recorder_add_attempt(self->recorder, row_not_run(self, in_flight));
}

static void tick(KsCoordinator *self)
{
    double elapsed_s = ks_now_s() - self->ticked_at_s;
    if (elapsed_s < TICK_S)
        return;
    self->ticked_at_s += elapsed_s;
    if (ks_heartbeat_check(self->job))
        drop_lost_ranks(self);
    self->results_per_s *= exp(-elapsed_s);
    ks_schedule_spare_rank0(self->schedule, self->job->ranks >= LARGE_JOB_RANKS &&
                                                self->results_per_s > BUSY_RESULTS_PER_S);
    tick_recorder(self);
}

/* A large job is taken to be busy until it shows otherwise. Rank 0 keeps to its own CPU, so as not
 * to slow the other ranks of its host instead. */
static void prepare_large_job(KsCoordinator *self)
{
    const KsAssignedDevice *own = ks_fleet_device(self->fleet, 0, KS_HOST_BACKEND);
    if (own)
        ks_bind_to_cpus((const int *)own->cpus->data, (int)own->cpus->len, NULL);
    self->results_per_s = 2 * BUSY_RESULTS_PER_S;
    ks_schedule_spare_rank0(self->schedule, TRUE);
}

/* Each executor reads its sensors once more as it ends, so that no error goes uncounted. */
static void stop_executors(KsCoordinator *self)
{
    ks_peers_send(self->job, KS_MESSAGE_HALT, NULL);
    ks_messages_push(self->job->messages);
    ks_supervisor_stop(self->supervisor);
    g_autoptr(GPtrArray) readings = ks_peers_collect(self->job, KS_MESSAGE_HALTED,
                                                     ks_supervisor_take_readings(self->supervisor));
    for (int rank = 0; rank < self->job->ranks; rank++)
        on_readings(self, rank, readings->pdata[rank]);
}

/* Waking costs more than a result does. So while ranks hold their next cases, rank 0 lets results
 * gather, and takes them in a batch. */
static double pause_s(const KsCoordinator *self)
{
    if (self->job->ranks == 1)
        return TICK_S;
    return ks_schedule_is_ahead(self->schedule)
               ? LONGEST_PAUSE_S
               : ks_messages_pause_s(self->job->messages, LONGEST_PAUSE_S);
}

/* The loop over the cases that one device measures alone. */
static gboolean run_schedule(KsCoordinator *self)
{
    KsJob *job = self->job;
    if (job->ranks >= LARGE_JOB_RANKS)
        prepare_large_job(self);
    self->ticked_at_s = ks_now_s();
    drop_lost_ranks(self);
    while (!must_stop(self) && (hand_out(self), !ks_schedule_is_done(self->schedule))) {
        g_autoptr(KsMessage) message = job->ranks > 1 ? ks_heartbeat_receive(job) : NULL;
        if (message && message->kind == KS_MESSAGE_RESULT)
            on_result(self, message->sender, ks_result_decode(message->body));
        else if (message && message->kind == KS_MESSAGE_READY)
            ks_schedule_ready(self->schedule, message->sender);
        else if (message)
            on_readings(self, message->sender, message->body);

        g_autoptr(KsResult) own = ks_supervisor_wait(self->supervisor, message ? 0 : pause_s(self));
        if (own && !must_stop(self))
            on_result(self, 0, g_steal_pointer(&own));
        if (ks_supervisor_is_ready(self->supervisor))
            ks_schedule_ready(self->schedule, 0);
        tick(self);
    }
    stop_executors(self);
    return ks_schedule_is_done(self->schedule);
}

/* Takes the groups out of the round that have a member who is lost or retired. */
static void record_broken_groups(KsCoordinator *self, GPtrArray *round)
{
    for (guint i = round->len; i-- > 0;) {
        KsGroupCase *group = round->pdata[i];
        gboolean is_broken = FALSE;
        group->row->started = ks_unix_time_s();
        for (guint j = 0; !is_broken && j < group->members->len; j++)
            is_broken = mark_if_gone(self, group->members->pdata[j], group->row);
        if (is_broken) {
            ks_recorder_add(self->recorder, g_steal_pointer(&group->row));
            g_ptr_array_remove_index(round, i);
        }
    }
}

static void retire_members_at_fault(KsCoordinator *self, const KsGroupCase *group)
{
    g_auto(GStrv) named = g_strsplit(group->row->at_fault, " ", -1);
    KS_FOR_EACH (const KsAssignedDevice, assigned, group->members) {
        const KsDevice *device = &assigned->device;
        gboolean hangs_with_all = ks_health_add_group_outcome(self->health, device, group->row);
        if (!hangs_with_all && !g_strv_contains((const char *const *)named, device->uuid))
            continue;
        ks_health_retire(self->health, device);
        ks_recorder_fail(self->recorder,
                         ks_intern_printf("%s is retired, since it %s",
                                          ks_device_name(device->host, device->uuid),
                                          hangs_with_all ? "hung in one group after another"
                                                         : "broke a collective"));
    }
}

static gboolean run_round(KsCoordinator *self, GPtrArray *round)
{
    record_broken_groups(self, round);
    if (!ks_collective_run(round, self->job, self->member, self->recorder))
        return FALSE;
    KS_FOR_EACH (KsGroupCase, group, round)
        retire_members_at_fault(self, group);
    tick_recorder(self);
    g_ptr_array_set_size(round, 0);
    return TRUE;
}

/* A collective can end the job, so all else is published before the first. */
static gboolean run_rounds(KsCoordinator *self, GPtrArray *rounds)
{
    if (rounds->len > 0 && !self->member && !must_stop(self)) {
        self->member = ks_member_new(self->job, self->fleet, self->registry, self->supervisor);
        ks_store_publish(self->recorder->store, self->recorder->cases, NULL);
    }
    ks_rounds_sort(rounds);
    guint done = 0;
    while (done < rounds->len && !must_stop(self) && run_round(self, rounds->pdata[done]))
        done++;
    if (rounds->len > 0)
        stop_executors(self);
    return done == rounds->len && !ks_store_fault(self->recorder->store);
}

/* Sorts the cases into `singles` and `rounds`, and records those that have nowhere to run. Returns
 * how many rows those and the rounds give. */
static int64_t sort_cases(KsCoordinator *self, const KsScheduleInput *input, const GPtrArray *cases,
                          GPtrArray *singles, GPtrArray *rounds)
{
    const char *backend = NULL;
    gboolean has_devices = FALSE;
    int64_t rows = 0;
    KS_FOR_EACH (KsCase, spec, cases) {
        if (backend != spec->backend) {
            backend = spec->backend;
            has_devices = ks_fleet_found(self->fleet, backend) > 0;
        }
        KsResult *unplaceable = NULL;
        if (!has_devices) {
            unplaceable = ks_result_new(spec);
            ks_result_set_status(unplaceable, KS_NO_DEVICE, ks_fleet_fault(self->fleet, backend));
        } else if (ks_registry_op(self->registry, spec->op)->collective) {
            unplaceable = ks_rounds_add(rounds, input, spec);
        } else {
            g_ptr_array_add(singles, spec);
        }
        rows += unplaceable != NULL;
        if (unplaceable)
            ks_recorder_add(self->recorder, unplaceable);
    }
    KS_FOR_EACH (const GPtrArray, round, rounds)
        rows += round->len;
    return rows;
}

gboolean ks_coordinator_run(KsCoordinator *self, const GPtrArray *cases)
{
    KsScheduleInput input = {self->fleet->assigned,
                             self->job->ranks,
                             g_str_equal(self->recorder->run->mode, "replicate"),
                             self->health,
                             ks_recorder_is_pending,
                             self->recorder};
    g_autoptr(GPtrArray) singles = g_ptr_array_new();
    g_autoptr(GPtrArray) rounds = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    int64_t rows = sort_cases(self, &input, cases, singles, rounds);
    g_autoptr(KsSchedule) schedule = ks_schedule_new(input, singles);
    self->schedule = schedule;
    ks_progress_expect(&self->recorder->progress, rows + ks_schedule_rows(schedule));
    return run_schedule(self) && run_rounds(self, rounds);
}
