#include "cluster/dispatch.h"

#include "cluster/stop.h"
#include "model/clock.h"
#include "model/codec.h"

#define LONGEST_PAUSE_S 4e-3
#define TICK_S 0.1

typedef struct {
    const KsCampaign *campaign;
    KsJob *job;
    KsSchedule *schedule;
    KsSupervisor *supervisor;
    double *silent_s; /* by rank; NaN once it is lost */
    double ticked_at_s;
    const char *loss;
} Dispatcher;

static void offer(Dispatcher *dispatcher, int rank)
{
    KsAssignment next;
    if (!ks_schedule_next(dispatcher->schedule, rank, &next))
        return;
    if (rank == 0)
        ks_supervisor_start(dispatcher->supervisor, next.seat, next.spec);
    else
        ks_mail_send(dispatcher->job->mail, rank, KS_MAIL_CASE, ks_case_encode(next.spec));
}

/* Rank 0 comes last: starting its own executor must not hold up the others. */
static void offer_to_all(Dispatcher *dispatcher)
{
    for (int rank = 1; rank <= dispatcher->job->ranks; rank++)
        offer(dispatcher, rank % dispatcher->job->ranks);
}

static void record(Dispatcher *dispatcher, KsResult *result)
{
    const KsSink *sink = &dispatcher->campaign->sink;
    if (!sink->record(result, sink->data))
        ks_stop_request();
}

/* The rank gets its next case before this one is stored, and works meanwhile. */
static void on_result(Dispatcher *dispatcher, int rank, KsResult *result)
{
    if (ks_schedule_finish(dispatcher->schedule, rank))
        offer_to_all(dispatcher);
    else
        offer(dispatcher, rank);
    record(dispatcher, result);
}

static void on_letter(Dispatcher *dispatcher, const KsLetter *letter)
{
    if (isnan(dispatcher->silent_s[letter->sender]))
        return;
    dispatcher->silent_s[letter->sender] = 0;
    if (letter->kind == KS_MAIL_RESULT)
        on_result(dispatcher, letter->sender, ks_result_decode(letter->body));
    else if (letter->kind == KS_MAIL_STOP)
        ks_stop_request();
}

static void lose(Dispatcher *dispatcher, int rank)
{
    const KsSink *sink = &dispatcher->campaign->sink;
    const char *host = dispatcher->campaign->fleet->hosts->pdata[rank];
    dispatcher->silent_s[rank] = NAN;
    dispatcher->job->has_lost = TRUE;
    dispatcher->loss = ks_intern_printf("rank %d on %s fell silent", rank, host);
    sink->warn(dispatcher->loss, sink->data);
    g_autoptr(GArray) orphans = ks_schedule_lose(dispatcher->schedule, rank);
    for (guint i = 0; i < orphans->len; i++) {
        const KsAssignment *orphan = &g_array_index(orphans, KsAssignment, i);
        KsResult *result = ks_seat_result(orphan->seat, orphan->spec);
        ks_result_set_status(result, KS_ERROR, dispatcher->loss);
        record(dispatcher, result);
    }
    offer_to_all(dispatcher);
}

/* Time in which rank 0 was itself held up, by a slow disk or a suspended job, is nobody's silence.
 */
static void tick(Dispatcher *dispatcher)
{
    const KsSink *sink = &dispatcher->campaign->sink;
    double elapsed_s = ks_now_s() - dispatcher->ticked_at_s;
    if (elapsed_s < TICK_S)
        return;
    dispatcher->ticked_at_s += elapsed_s;
    for (int rank = 1; rank < dispatcher->job->ranks; rank++) {
        dispatcher->silent_s[rank] += MIN(elapsed_s, 3 * TICK_S);
        if (dispatcher->silent_s[rank] > dispatcher->job->silence_s)
            lose(dispatcher, rank);
    }
    if (!sink->tick(sink->data))
        ks_stop_request();
}

static void step(Dispatcher *dispatcher)
{
    KsJob *job = dispatcher->job;
    g_autoptr(KsLetter) letter = job->ranks > 1 ? ks_mail_poll(job->mail) : NULL;
    if (letter)
        on_letter(dispatcher, letter);
    double pause_s = job->ranks > 1 ? ks_mail_pause_s(job->mail, LONGEST_PAUSE_S) : TICK_S;
    g_autoptr(KsResult) own = ks_supervisor_wait(dispatcher->supervisor, letter ? 0 : pause_s);
    if (own && !ks_stop_requested())
        on_result(dispatcher, 0, g_steal_pointer(&own));
    tick(dispatcher);
}

gboolean ks_dispatch(const KsCampaign *campaign, KsSchedule *schedule, const char **loss)
{
    KsJob *job = campaign->job;
    g_autoptr(KsSupervisor) supervisor = ks_supervisor_new(campaign->registry);
    g_autofree double *silent_s = g_new0(double, job->ranks);
    Dispatcher dispatcher = {campaign, job, schedule, supervisor, silent_s, ks_now_s()};
    offer_to_all(&dispatcher);
    while (ks_schedule_left(schedule) > 0 && !ks_stop_requested())
        step(&dispatcher);
    for (int rank = 1; rank < job->ranks; rank++)
        ks_mail_send(job->mail, rank, KS_MAIL_HALT, NULL);
    *loss = dispatcher.loss;
    return ks_schedule_left(schedule) == 0;
}
