#include "cluster/round.h"

#include <signal.h>
#include <unistd.h>

#include "cluster/groups.h"
#include "cluster/roll.h"
#include "cluster/stop.h"
#include "cluster/watchdog.h"
#include "model/codec.h"

#define PAUSE_S 4e-3
#define STRAGGLER_S 3.0    /* members time themselves, and each began when its invitation came */
#define LAST_LETTERS_S 0.1 /* for those of other members, when rank 0 has waited out a stop */
#define FROZEN_ALARM_S 30  /* the frozen thread may hold a lock that this one needs */
#define MAX_CULPRITS_NAMED 3

/* What became of one group. */
typedef struct {
    const GPtrArray *seats;
    KsResult *row; /* as announced */
    KsDeadline deadline;
    enum { UNDER_WAY, ANSWERED, OVERDUE } state;
    const char *fault; /* of a member that could not tell the others */
    KsResult *result;  /* NULL unless it answered, and if it was interrupted */
} Fate;

/* What is known of one member. */
typedef struct {
    Fate *fate;
    gboolean stuck;
    int fatal_signal;
    gint64 steps;
} Witness;

typedef struct {
    const KsCampaign *campaign;
    Fate *fates;
    guint count;
    Witness *witnesses; /* by rank */
    gboolean frozen;    /* rank 0's main thread is */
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

KsRound *ks_round_new(const KsCampaign *campaign, const KsCase *spec, GPtrArray **candidates,
                      guint count)
{
    const KsSink *sink = &campaign->sink;
    KsRound *round = g_new(KsRound, 1);
    *round = (KsRound){g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
                       g_ptr_array_new_with_free_func((GDestroyNotify)ks_result_free)};
    for (guint i = 0; i < count; i++) {
        g_autoptr(KsResult) row = group_row(spec, candidates[i]);
        if (sink->is_pending(spec, ks_result_place(row), sink->data)) {
            g_ptr_array_add(round->groups, g_ptr_array_ref(candidates[i]));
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

static int rank_at(const Fate *fate, guint index)
{
    return ((const KsSeat *)fate->seats->pdata[index])->rank;
}

static void take_letter(Attempt *attempt, const KsLetter *letter)
{
    Witness *witness = &attempt->witnesses[letter->sender];
    Fate *fate = witness->fate;
    if (!fate || fate->state != UNDER_WAY)
        return;
    if (letter->kind == KS_MAIL_PROGRESS) {
        fate->deadline = ks_deadline_in(fate->row->spec.timeout_s + STRAGGLER_S);
    } else if (letter->kind == KS_MAIL_STUCK) {
        witness->stuck = TRUE;
        g_autofree char *fault = NULL;
        g_variant_get(letter->body, KS_STUCK, &witness->fatal_signal, &witness->steps, &fault);
        if (*fault)
            fate->fault =
                ks_intern_printf("rank %d on %s failed while others hung: %s", letter->sender,
                                 attempt->campaign->job->peers[letter->sender].host, fault);
        fate->deadline.left_s = MIN(fate->deadline.left_s, witness->fatal_signal ? 0 : STRAGGLER_S);
    } else if (letter->kind == KS_MAIL_RESULT) {
        fate->state = ANSWERED;
        if (g_variant_is_of_type(letter->body, G_VARIANT_TYPE_VARDICT))
            fate->result = ks_result_decode(letter->body);
    }
}

static gboolean is_any_under_way(Attempt *attempt)
{
    gboolean any = FALSE;
    for (Fate *fate = attempt->fates; fate < attempt->fates + attempt->count; fate++) {
        if (ks_stop_requested())
            fate->deadline.left_s =
                MIN(fate->deadline.left_s, attempt->frozen ? LAST_LETTERS_S : KS_STOP_GRACE_S);
        if (fate->state == UNDER_WAY && ks_deadline_passed(&fate->deadline))
            fate->state = OVERDUE;
        any |= fate->state == UNDER_WAY;
    }
    return any;
}

static void await_fates(Attempt *attempt)
{
    KsJob *job = attempt->campaign->job;
    for (Fate *fate = attempt->fates; fate < attempt->fates + attempt->count; fate++)
        fate->deadline = ks_deadline_in(fate->row->spec.timeout_s + STRAGGLER_S);
    for (;;) {
        if (attempt->frozen)
            alarm(FROZEN_ALARM_S);
        g_autoptr(KsLetter) letter = ks_roll_receive(job);
        if (letter)
            take_letter(attempt, letter);
        else if (is_any_under_way(attempt))
            ks_sleep_s(ks_mail_pause_s(job->mail, PAUSE_S));
        else
            break;
    }
}

/* mpirun sends the same SIGTERM for Ctrl-C as for a rank's death, after which the row must stand:
 * else a case that kills its rank would do so at every resume. */
static gboolean may_have_lost_a_member(const Attempt *attempt, const Fate *fate)
{
    const KsPeer *peers = attempt->campaign->job->peers;
    if (!ks_stop_was_terminate() || !g_getenv("OMPI_COMM_WORLD_SIZE"))
        return FALSE;
    for (guint i = 0; i < fate->seats->len; i++) {
        int rank = rank_at(fate, i);
        if (!attempt->witnesses[rank].stuck &&
            (peers[rank].host != peers[0].host ||
             kill(g_array_index(attempt->campaign->fleet->pids, pid_t, rank), 0) != 0))
            return TRUE;
    }
    return FALSE;
}

/* A member that crashed is furthest behind, then one that has not even said that it is stuck. */
static int64_t headway(const Witness *witness)
{
    return witness->fatal_signal ? -3 : witness->stuck ? witness->steps : -2;
}

/* Names those who are furthest behind, unless all are level. */
static void blame(const Attempt *attempt, const Fate *fate, KsResult *row)
{
    const Witness *last = &attempt->witnesses[rank_at(fate, 0)];
    for (guint i = 1; i < fate->seats->len; i++)
        if (headway(&attempt->witnesses[rank_at(fate, i)]) < headway(last))
            last = &attempt->witnesses[rank_at(fate, i)];
    g_autoptr(GString) names = g_string_new("");
    guint count = 0;
    for (guint i = 0; i < fate->seats->len; i++) {
        int rank = rank_at(fate, i);
        if (headway(&attempt->witnesses[rank]) == headway(last) && ++count <= MAX_CULPRITS_NAMED)
            g_string_append_printf(names, "%srank %d on %s", count > 1 ? ", " : "", rank,
                                   attempt->campaign->job->peers[rank].host);
    }
    if (count > MAX_CULPRITS_NAMED)
        g_string_append_printf(names, " and %u more", count - MAX_CULPRITS_NAMED);
    row->wall_s = ks_unix_time_s() - row->started;
    if (last->fatal_signal)
        ks_result_set_status(row, KS_CRASHED,
                             ks_intern_printf("%s crashed with signal %d (%s)", names->str,
                                              last->fatal_signal, g_strsignal(last->fatal_signal)));
    else if (fate->fault)
        ks_result_set_status(row, KS_TIMEOUT, fate->fault);
    else
        ks_result_set_status(row, KS_TIMEOUT,
                             ks_intern_printf("no result within %g s; %s%s", row->spec.timeout_s,
                                              count < fate->seats->len
                                                  ? "the group waited for "
                                                  : "no member got past the same call",
                                              count < fate->seats->len ? names->str : ""));
}

/* Replaces each announced row by its result, or else by nothing, and ends the job if need be. */
static gboolean settle(Attempt *attempt)
{
    const KsSink *sink = &attempt->campaign->sink;
    gboolean complete = TRUE, stuck = attempt->frozen, interrupted = ks_stop_requested();
    for (Fate *fate = attempt->fates; fate < attempt->fates + attempt->count; fate++) {
        if (fate->state == OVERDUE && (!interrupted || may_have_lost_a_member(attempt, fate))) {
            fate->result = ks_result_copy(fate->row);
            if (!interrupted)
                blame(attempt, fate, fate->result);
        }
        stuck |= fate->state == OVERDUE;
        if (!fate->result)
            sink->retract(fate->row, sink->data);
        complete &= fate->result && sink->record(fate->result, sink->data);
    }
    if (stuck)
        ks_job_abort(sink->abandon(interrupted, sink->data));
    return complete;
}

static void carry_on(void *data)
{
    Attempt *attempt = data;
    attempt->frozen = TRUE;
    await_fates(attempt);
    alarm(0);
    settle(attempt);
}

/* Rank 0 hears nothing while it measures, but MPI goes on sending. */
static void invite(Attempt *attempt)
{
    g_autoptr(GVariant) own = NULL;
    for (guint group = 0; group < attempt->count; group++) {
        Fate *fate = &attempt->fates[group];
        g_autoptr(GVariant) invitation =
            g_variant_ref_sink(ks_member_invitation(fate->row, fate->seats));
        for (guint i = 0; i < fate->seats->len; i++) {
            int rank = rank_at(fate, i);
            attempt->witnesses[rank].fate = fate;
            if (rank == 0)
                own = g_variant_ref(invitation);
            else
                ks_mail_send(attempt->campaign->job->mail, rank, KS_MAIL_COLLECTIVE, invitation);
        }
    }
    if (own)
        ks_member_take_part(attempt->campaign->member, own, carry_on, attempt);
}

static const char *absence_in(const KsCampaign *campaign, const GPtrArray *group)
{
    const char *absence = NULL;
    for (guint i = 0; !absence && i < group->len; i++)
        absence = ks_campaign_absence(campaign, group->pdata[i]);
    return absence;
}

gboolean ks_round_run(KsRound *round, const KsCampaign *campaign)
{
    const KsSink *sink = &campaign->sink;
    g_autofree Fate *fates = g_new0(Fate, round->rows->len);
    g_autofree Witness *witnesses = g_new0(Witness, campaign->job->ranks);
    g_autoptr(GPtrArray) announced = g_ptr_array_new();
    Attempt attempt = {campaign, fates, 0, witnesses};
    gboolean going = TRUE;
    for (guint i = 0; i < round->rows->len; i++) {
        KsResult *row = round->rows->pdata[i];
        row->started = ks_unix_time_s();
        const char *absence = absence_in(campaign, round->groups->pdata[i]);
        if (absence) {
            ks_result_mark_not_run(
                row, g_str_has_suffix(absence, "retired") ? KS_DEVICE_RETIRED : KS_RANK_LOST,
                absence);
            going &= sink->record(ks_result_copy(row), sink->data);
        } else {
            fates[attempt.count++] = (Fate){round->groups->pdata[i], row};
            g_ptr_array_add(announced, row);
        }
    }
    if (going && sink->announce(announced, sink->data)) {
        invite(&attempt);
        await_fates(&attempt);
    }
    return settle(&attempt) && going && sink->tick(sink->data);
}
