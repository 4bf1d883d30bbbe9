#include "cluster/dispatch.h"

#include "cluster/roll.h"
#include "cluster/stop.h"
#include "executor/binding.h"
#include "executor/supervisor.h"
#include "model/codec.h"

#define LONGEST_PAUSE_S 4e-3
#define TICK_S 0.1

/* In a large job, rank 0 measures nothing on its CPU while results come in faster than this: each
 * takes a quarter of a millisecond of a core that the case would be using. */
#define LARGE_JOB_RANKS 32
#define RUSH_PER_S 40.0
#define RUSH_MEMORY_S 1.0

struct KsDispatcher {
    const KsCampaign *campaign;
    KsJob *job;
    KsSchedule *schedule;
    KsSupervisor *supervisor;
    double ticked_at_s;
    double recent_results; /* of other ranks; each fades within RUSH_MEMORY_S or so */
};

static void record(const KsSink *sink, KsResult *result)
{
    if (!sink->record(result, sink->data))
        ks_stop_request();
}

static gboolean is_pending(const KsCase *spec, const char *place, void *data)
{
    const KsCampaign *campaign = data;
    return campaign->sink.is_pending(spec, place, campaign->sink.data);
}

static void give_up(const KsAssignment *orphan, void *data)
{
    const KsCampaign *campaign = data;
    KsResult *result = ks_seat_result(orphan->seat, orphan->spec);
    ks_result_mark_not_run(
        result, campaign->job->peers[orphan->seat->rank].lost ? KS_RANK_LOST : KS_DEVICE_RETIRED,
        ks_campaign_absence(campaign, orphan->seat));
    record(&campaign->sink, result);
}

KsDispatcher *ks_dispatcher_new(const KsCampaign *campaign, const GPtrArray *cases, int64_t *rows)
{
    KsTerms terms = {campaign->fleet->seats, campaign->job->ranks, campaign->replicate,
                     campaign->standing,     is_pending,           give_up,
                     (void *)campaign};
    KsDispatcher *dispatcher = g_new(KsDispatcher, 1);
    *dispatcher = (KsDispatcher){campaign, campaign->job, ks_schedule_new(terms, cases),
                                 ks_supervisor_new(campaign->registry)};
    *rows = ks_schedule_rows(dispatcher->schedule);
    return dispatcher;
}

void ks_dispatcher_free(KsDispatcher *dispatcher)
{
    ks_supervisor_free(dispatcher->supervisor);
    ks_schedule_free(dispatcher->schedule);
    g_free(dispatcher);
}

static void hand_out(KsDispatcher *dispatcher)
{
    for (KsAssignment next; ks_schedule_next(dispatcher->schedule, &next);) {
        if (next.seat->rank == 0)
            ks_supervisor_start(dispatcher->supervisor, next.seat, next.spec);
        else
            ks_mail_send(dispatcher->job->mail, next.seat->rank, KS_MAIL_CASE,
                         ks_case_encode(next.spec));
    }
    if (ks_schedule_take_start(dispatcher->schedule)) {
        g_debug("starting all devices together");
        ks_job_tell_all(dispatcher->job, KS_MAIL_START, NULL);
        ks_supervisor_release(dispatcher->supervisor);
    }
}

/* A sick device may answer `oom` or `unavailable` as well. */
static KsOutcome outcome_of(const KsResult *result)
{
    ks_status status = ks_result_status(result);
    if (status == KS_UNSUPPORTED || ks_result_was_not_run(result))
        return KS_UNTRIED;
    return status == KS_OK ? KS_PASSED : KS_FAILED;
}

/* The rank gets its next case before this one is stored, and works meanwhile. */
static void on_result(KsDispatcher *dispatcher, int rank, KsResult *result)
{
    const KsSink *sink = &dispatcher->campaign->sink;
    gboolean is_row = ks_schedule_finish(dispatcher->schedule, rank, outcome_of(result));
    dispatcher->recent_results += rank != 0;
    hand_out(dispatcher);
    if (is_row)
        record(sink, result);
    else if (!sink->set_aside(result, sink->data))
        ks_stop_request();
}

static void on_readings(KsDispatcher *dispatcher, int rank, GVariant *readings)
{
    const KsSink *sink = &dispatcher->campaign->sink;
    GVariantIter iter;
    g_variant_iter_init(&iter, readings);
    const char *uuid;
    for (GVariant *fields; g_variant_iter_loop(&iter, "(&s@a{sv})", &uuid, &fields);) {
        g_autofree KsReading *reading = ks_reading_new();
        ks_record_decode(&ks_reading_schema, reading, fields);
        sink->sense(dispatcher->job->peers[rank].host, ks_intern(uuid), reading, sink->data);
    }
}

static void take_own_readings(KsDispatcher *dispatcher)
{
    g_autoptr(GVariant) readings = ks_supervisor_take_readings(dispatcher->supervisor);
    if (readings)
        on_readings(dispatcher, 0, readings);
}

static void on_letter(KsDispatcher *dispatcher, const KsLetter *letter)
{
    if (letter->kind == KS_MAIL_RESULT)
        on_result(dispatcher, letter->sender, ks_result_decode(letter->body));
    else if (letter->kind == KS_MAIL_READY)
        ks_schedule_ready(dispatcher->schedule, letter->sender);
    else if (g_variant_is_of_type(letter->body, G_VARIANT_TYPE(KS_READINGS)))
        on_readings(dispatcher, letter->sender, letter->body);
}

static void drop_lost_ranks(KsDispatcher *dispatcher)
{
    for (int rank = 1; rank < dispatcher->job->ranks; rank++)
        if (dispatcher->job->peers[rank].lost)
            ks_schedule_lose(dispatcher->schedule, rank);
}

static void tick(KsDispatcher *dispatcher)
{
    const KsSink *sink = &dispatcher->campaign->sink;
    double elapsed_s = ks_now_s() - dispatcher->ticked_at_s;
    if (elapsed_s < TICK_S)
        return;
    dispatcher->ticked_at_s += elapsed_s;
    if (ks_roll_call(dispatcher->job))
        drop_lost_ranks(dispatcher);
    dispatcher->recent_results *= exp(-elapsed_s / RUSH_MEMORY_S);
    ks_schedule_hold(dispatcher->schedule,
                     dispatcher->job->ranks >= LARGE_JOB_RANKS &&
                         dispatcher->recent_results > RUSH_PER_S * RUSH_MEMORY_S);
    take_own_readings(dispatcher);
    if (!sink->tick(sink->data))
        ks_stop_request();
}

static void step(KsDispatcher *dispatcher)
{
    KsJob *job = dispatcher->job;
    g_autoptr(KsLetter) letter = job->ranks > 1 ? ks_roll_receive(job) : NULL;
    if (letter)
        on_letter(dispatcher, letter);
    double pause_s = job->ranks > 1 ? ks_mail_pause_s(job->mail, LONGEST_PAUSE_S) : TICK_S;
    g_autoptr(KsResult) own = ks_supervisor_wait(dispatcher->supervisor, letter ? 0 : pause_s);
    if (own && !ks_stop_requested())
        on_result(dispatcher, 0, g_steal_pointer(&own));
    if (ks_supervisor_is_ready(dispatcher->supervisor))
        ks_schedule_ready(dispatcher->schedule, 0);
    tick(dispatcher);
}

/* A large job is taken to be in a rush until it shows otherwise. Rank 0 keeps to its own CPU, so as
 * not to slow the other ranks of its host instead. */
static void expect_rush(KsDispatcher *dispatcher)
{
    const KsSeat *own = ks_fleet_seat(dispatcher->campaign->fleet, 0, KS_HOST_BACKEND);
    if (own)
        ks_bind_to_cpus((const int *)own->cpus->data, (int)own->cpus->len, NULL);
    dispatcher->recent_results = 2 * RUSH_PER_S * RUSH_MEMORY_S;
    ks_schedule_hold(dispatcher->schedule, TRUE);
}

gboolean ks_dispatch(KsDispatcher *dispatcher)
{
    if (dispatcher->job->ranks >= LARGE_JOB_RANKS)
        expect_rush(dispatcher);
    dispatcher->ticked_at_s = ks_now_s();
    drop_lost_ranks(dispatcher);
    while (!ks_stop_requested() &&
           (hand_out(dispatcher), !ks_schedule_is_done(dispatcher->schedule)))
        step(dispatcher);
    ks_job_tell_all(dispatcher->job, KS_MAIL_HALT, NULL);
    take_own_readings(dispatcher);
    ks_supervisor_dismiss(dispatcher->supervisor);
    return ks_schedule_is_done(dispatcher->schedule);
}
