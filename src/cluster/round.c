#include "cluster/round.h"

#include <signal.h>

#include "cluster/groups.h"
#include "cluster/stop.h"
#include "cluster/watchdog.h"
#include "model/clock.h"
#include "model/codec.h"

#define STOP_GRACE_S 0.5 /* mpirun allows a second in all */
#define PAUSE_S 4e-3

typedef struct {
    const KsRound *round;
    const KsCampaign *campaign;
    GMutex lock;        /* for the rest, which the watchdog reads */
    int own_group;      /* that rank 0 is measuring in, or -1 */
    GPtrArray *results; /* by group; NULL until it has arrived, and if it was interrupted */
} Attempt;

static KsResult *group_row(const KsCase *spec, const GPtrArray *group)
{
    KsResult *row = ks_seat_result(group->pdata[0], spec);
    row->members = ks_group_members(group);
    row->member_count = group->len;
    if (row->spec.threads > 0)
        row->spec.threads = 1; /* the rank's own, whatever each member's device has */
    for (guint i = 0; i < group->len; i++)
        row->shared |= ((const KsSeat *)group->pdata[i])->shared;
    return row;
}

KsRound *ks_round_new(const KsCampaign *campaign, const KsCase *spec, const GPtrArray *candidates)
{
    const KsSink *sink = &campaign->sink;
    KsRound *round = g_new(KsRound, 1);
    *round = (KsRound){g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
                       g_ptr_array_new_with_free_func((GDestroyNotify)ks_result_free)};
    for (guint i = 0; i < candidates->len; i++) {
        g_autoptr(KsResult) row = group_row(spec, candidates->pdata[i]);
        if (sink->is_pending(spec, ks_result_place(row), sink->data)) {
            g_ptr_array_add(round->groups, g_ptr_array_ref(candidates->pdata[i]));
            g_ptr_array_add(round->rows, g_steal_pointer(&row));
        }
    }
    return round;
}

void ks_round_free(KsRound *round)
{
    g_ptr_array_unref(round->groups);
    g_ptr_array_unref(round->rows);
    g_free(round);
}

gboolean ks_round_fail(KsRound *round, const KsCampaign *campaign, const char *reason)
{
    gboolean going = TRUE;
    for (guint i = 0; i < round->rows->len; i++) {
        KsResult *row = g_steal_pointer(&round->rows->pdata[i]);
        ks_result_set_status(row, KS_ERROR, reason);
        going &= campaign->sink.record(row, campaign->sink.data);
    }
    return going;
}

/* mpirun sends the same SIGTERM for Ctrl-C as for a rank's death. Only a member on this host can
 * be seen to be alive; were the others taken to be, a crash would recur at every resume. */
static gboolean may_have_lost_a_member(const KsFleet *fleet, const GPtrArray *group)
{
    if (!ks_stop_was_terminate() || !g_getenv("OMPI_COMM_WORLD_SIZE"))
        return FALSE;
    for (guint i = 0; i < group->len; i++) {
        int rank = ((const KsSeat *)group->pdata[i])->rank;
        if (fleet->hosts->pdata[rank] != fleet->hosts->pdata[0] ||
            kill(g_array_index(fleet->pids, pid_t, rank), 0) != 0)
            return TRUE;
    }
    return FALSE;
}

/* Replaces each announced row by its result, or else by nothing. */
static gboolean settle(Attempt *attempt)
{
    const KsSink *sink = &attempt->campaign->sink;
    gboolean complete = TRUE;
    for (guint i = 0; i < attempt->results->len; i++) {
        KsResult *result = g_steal_pointer(&attempt->results->pdata[i]);
        if (!result)
            sink->retract(attempt->round->rows->pdata[i], sink->data);
        complete &= result && sink->record(result, sink->data);
    }
    return complete;
}

/* While rank 0 is stuck in its own group it cannot hear the others, so they are not blamed. */
static void bark(gboolean interrupted, void *data)
{
    Attempt *attempt = data;
    const KsRound *round = attempt->round;
    const KsCampaign *campaign = attempt->campaign;
    g_mutex_lock(&attempt->lock);
    for (int i = 0; i < (int)round->rows->len; i++) {
        if (attempt->results->pdata[i] || (attempt->own_group >= 0 && attempt->own_group != i) ||
            (interrupted && !may_have_lost_a_member(campaign->fleet, round->groups->pdata[i])))
            continue;
        KsResult *row = attempt->results->pdata[i] = round->rows->pdata[i];
        if (!interrupted)
            ks_result_set_status(row, KS_TIMEOUT,
                                 ks_intern_printf("no result within %g s, so the job was ended",
                                                  row->spec.timeout_s));
    }
    settle(attempt);
    ks_job_abort(campaign->sink.abandon(interrupted, campaign->sink.data));
}

static void set_own_group(Attempt *attempt, int group)
{
    g_mutex_lock(&attempt->lock);
    attempt->own_group = group;
    g_mutex_unlock(&attempt->lock);
}

static void invite(Attempt *attempt, KsJob *job, KsMember *member)
{
    const KsRound *round = attempt->round;
    g_autoptr(GVariant) own = NULL;
    for (guint i = 0; i < round->groups->len; i++) {
        const GPtrArray *group = round->groups->pdata[i];
        g_autoptr(GVariant) invitation =
            g_variant_ref_sink(ks_member_invitation(round->rows->pdata[i], group));
        for (guint j = 0; j < group->len; j++) {
            int rank = ((const KsSeat *)group->pdata[j])->rank;
            if (rank != 0) {
                ks_mail_send(job->mail, rank, KS_MAIL_COLLECTIVE, invitation);
            } else {
                own = g_variant_ref(invitation);
                set_own_group(attempt, (int)i);
            }
        }
    }
    if (!own)
        return;
    ks_mail_flush(job->mail);
    ks_member_take_part(member, own);
    set_own_group(attempt, -1);
}

static void take_result(Attempt *attempt, const KsLetter *letter)
{
    g_mutex_lock(&attempt->lock);
    for (guint i = 0; i < attempt->round->rows->len; i++)
        if (((const KsResult *)attempt->round->rows->pdata[i])->rank == letter->sender &&
            g_variant_is_of_type(letter->body, G_VARIANT_TYPE_VARDICT))
            attempt->results->pdata[i] = ks_result_decode(letter->body);
    g_mutex_unlock(&attempt->lock);
}

static void await_results(Attempt *attempt, KsJob *job)
{
    for (guint waiting = attempt->results->len; waiting > 0;) {
        g_autoptr(KsLetter) letter = ks_mail_poll(job->mail);
        if (!letter) {
            ks_sleep_s(ks_mail_pause_s(job->mail, PAUSE_S));
        } else if (letter->kind == KS_MAIL_STOP) {
            ks_stop_request();
        } else if (letter->kind == KS_MAIL_RESULT) {
            take_result(attempt, letter);
            waiting--;
        }
    }
}

gboolean ks_round_run(KsRound *round, const KsCampaign *campaign, KsMember *member)
{
    const KsSink *sink = &campaign->sink;
    double timeout_s = 0;
    for (guint i = 0; i < round->rows->len; i++) {
        KsResult *row = round->rows->pdata[i];
        timeout_s = row->spec.timeout_s;
        row->started = ks_unix_time_s();
        ks_result_set_status(row, KS_CRASHED, "the job ended during this collective");
    }
    g_autoptr(GPtrArray) results = g_ptr_array_new();
    g_ptr_array_set_size(results, (int)round->rows->len);
    Attempt attempt = {round, campaign, .results = results, .own_group = -1};
    if (sink->announce(round->rows, sink->data)) {
        KsWatchdog *watchdog = ks_watchdog_start(timeout_s, STOP_GRACE_S, bark, &attempt);
        invite(&attempt, campaign->job, member);
        await_results(&attempt, campaign->job);
        ks_watchdog_stop(watchdog);
    }
    return settle(&attempt) && sink->tick(sink->data);
}
