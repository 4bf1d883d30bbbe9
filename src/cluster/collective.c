#include "cluster/collective.h"

#include <signal.h>
#include <unistd.h>

#include "cluster/heartbeat.h"
#include "cluster/stop.h"
#include "cluster/watchdog.h"
#include "model/codec.h"
#include "model/fault.h"
#include "view/say.h"

#define PAUSE_S 4e-3
#define STRAGGLER_S 3.0     /* members time themselves, and each began when its request came */
#define CRASH_WAIT_S 0.3    /* for others that crash in the same call */
#define LAST_MESSAGES_S 0.1 /* for those of other members, when rank 0 has waited out a stop */
#define FROZEN_ALARM_S 30   /* the frozen thread may hold a lock that this one needs */
#define MAX_RANKS_NAMED 3
#define MAX_AT_FAULT 8 /* a node's worth */

/* What became of one group. */
typedef struct {
    const GPtrArray *devices;
    KsResult *row; /* the provisional one */
    KsDeadline deadline;
    enum { UNDER_WAY, ANSWERED, BROKEN, OVERDUE } state; /* if BROKEN, its ranks can go on */
    guint free_members;
    const char *fault; /* of a member that could not tell the others */
    KsResult *result;  /* NULL unless it answered, and if it was interrupted */
} GroupState;

/* What is known of one member. */
typedef struct {
    GroupState *group;
    gboolean stuck;
    int fatal_signal;
    gint64 steps;
} MemberState;

typedef struct {
    KsJob *job;
    KsRecorder *recorder;
    GroupState *groups;
    guint count;
    MemberState *members; /* by rank */
    gboolean frozen;      /* rank 0's main thread is */
} Round;

static int rank_at(const GroupState *group, guint index)
{
    return ((const KsAssignedDevice *)group->devices->pdata[index])->rank;
}

static void on_stuck(Round *round, const KsMessage *message)
{
    MemberState *member = &round->members[message->sender];
    GroupState *group = member->group;
    g_autofree char *fault = NULL;
    gboolean is_free;
    g_variant_get(message->body, KS_STUCK, &member->fatal_signal, &member->steps, &fault, &is_free);
    member->stuck = TRUE;
    if (*fault)
        group->fault =
            ks_intern_printf("rank %d on %s failed while others hung: %s", message->sender,
                             round->job->peers[message->sender].host, fault);
    if (!is_free)
        group->deadline.left_s =
            MIN(group->deadline.left_s, member->fatal_signal ? CRASH_WAIT_S : STRAGGLER_S);
    else if (++group->free_members == group->devices->len)
        group->state = BROKEN;
}

static void on_message(Round *round, const KsMessage *message)
{
    MemberState *member = &round->members[message->sender];
    GroupState *group = member->group;
    ks_recorder_add_readings(round->recorder, round->job->peers[message->sender].host,
                             message->body);
    if (!group || group->state != UNDER_WAY)
        return;
    if (message->kind == KS_MESSAGE_PROGRESS) {
        group->deadline = ks_deadline_in(group->row->spec.timeout_s + STRAGGLER_S);
    } else if (message->kind == KS_MESSAGE_STUCK) {
        on_stuck(round, message);
    } else if (message->kind == KS_MESSAGE_RESULT) {
        group->state = ANSWERED;
        if (g_variant_is_of_type(message->body, G_VARIANT_TYPE_VARDICT))
            group->result = ks_result_decode(message->body);
    }
}

static gboolean is_any_under_way(Round *round)
{
    gboolean any = FALSE;
    for (GroupState *group = round->groups; group < round->groups + round->count; group++) {
        if (ks_stop_requested())
            group->deadline.left_s =
                MIN(group->deadline.left_s, round->frozen ? LAST_MESSAGES_S : KS_STOP_GRACE_S);
        if (group->state == UNDER_WAY && ks_deadline_passed(&group->deadline))
            group->state = OVERDUE;
        any |= group->state == UNDER_WAY;
    }
    return any;
}

static void await_groups(Round *round)
{
    KsJob *job = round->job;
    for (GroupState *group = round->groups; group < round->groups + round->count; group++)
        group->deadline = ks_deadline_in(group->row->spec.timeout_s + STRAGGLER_S);
    for (;;) {
        if (round->frozen)
            alarm(FROZEN_ALARM_S);
        g_autoptr(KsMessage) message = ks_heartbeat_receive(job);
        if (message)
            on_message(round, message);
        else if (is_any_under_way(round))
            ks_sleep_s(ks_messages_pause_s(job->messages, PAUSE_S));
        else
            break;
    }
}

/* mpirun sends the same SIGTERM for Ctrl-C as for a rank's death, after which the row must stand:
 * else a case that kills its rank would do so at every resume. */
static gboolean may_have_lost_a_member(const Round *round, const GroupState *group)
{
    const KsPeer *peers = round->job->peers;
    if (!ks_stop_was_terminate() || !g_getenv("OMPI_COMM_WORLD_SIZE"))
        return FALSE;
    for (guint i = 0; i < group->devices->len; i++) {
        int rank = rank_at(group, i);
        if (!round->members[rank].stuck &&
            (peers[rank].host != peers[0].host || kill(peers[rank].pid, 0) != 0))
            return TRUE;
    }
    return FALSE;
}

/* A member that crashed is furthest behind, then one that has not even said that it is stuck. */
static int64_t progress_of(const MemberState *member)
{
    return member->fatal_signal ? -3 : member->stuck ? member->steps : -2;
}

/* Lists the members that have come no further than `last`, and returns how many they are. Their
 * `uuids` are left empty if they are many, or if the others have no device but theirs. */
static guint list_last(const Round *round, const GroupState *group, const MemberState *last,
                       GString *names, GString *uuids)
{
    guint count = 0;
    gboolean has_other_device = FALSE;
    g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);
    KS_FOR_EACH (const KsAssignedDevice, each, group->devices) {
        if (progress_of(&round->members[each->rank]) != progress_of(last))
            continue;
        if (g_hash_table_add(listed, (char *)each->device.uuid))
            g_string_append_printf(uuids, "%s%s", uuids->len ? " " : "", each->device.uuid);
        if (++count <= MAX_RANKS_NAMED)
            g_string_append_printf(names, "%srank %d on %s", count > 1 ? ", " : "", each->rank,
                                   round->job->peers[each->rank].host);
    }
    if (count > MAX_RANKS_NAMED)
        g_string_append_printf(names, " and %u more", count - MAX_RANKS_NAMED);
    KS_FOR_EACH (const KsAssignedDevice, assigned, group->devices)
        has_other_device |= !g_hash_table_contains(listed, assigned->device.uuid);
    if (!has_other_device || count > MAX_AT_FAULT)
        g_string_truncate(uuids, 0);
    return count;
}

/* Names those who are furthest behind, unless all are level. */
static void explain_failure(const Round *round, const GroupState *group)
{
    KsResult *row = group->row;
    const MemberState *last = &round->members[rank_at(group, 0)];
    for (guint i = 1; i < group->devices->len; i++)
        if (progress_of(&round->members[rank_at(group, i)]) < progress_of(last))
            last = &round->members[rank_at(group, i)];
    g_autoptr(GString) names = g_string_new(""), uuids = g_string_new("");
    gboolean are_level = list_last(round, group, last, names, uuids) == group->devices->len;
    row->wall_s = ks_unix_time_s() - row->started;
    if (last->fatal_signal || !group->fault)
        row->at_fault = ks_intern(uuids->str);
    if (last->fatal_signal > 0)
        ks_result_set_status(row, KS_CRASHED,
                             ks_intern_printf("%s crashed with signal %d (%s)", names->str,
                                              last->fatal_signal, g_strsignal(last->fatal_signal)));
    else if (last->fatal_signal)
        ks_result_set_status(row, KS_CRASHED,
                             ks_intern_printf("the executor of %s exited", names->str));
    else if (group->fault)
        ks_result_set_status(row, KS_TIMEOUT, group->fault);
    else
        ks_result_set_status(row, KS_TIMEOUT,
                             ks_intern_printf("no result within %g s; %s%s", row->spec.timeout_s,
                                              are_level ? "no member got past the same call"
                                                        : "the group waited for ",
                                              are_level ? "" : names->str));
}

/* Replaces each provisional row by its result, or else by nothing, and ends the job if need be. */
static gboolean record_results(Round *round)
{
    gboolean complete = TRUE, stuck = round->frozen, interrupted = ks_stop_requested();
    for (GroupState *group = round->groups; group < round->groups + round->count; group++) {
        gboolean has_failed = group->state == BROKEN || (group->state == OVERDUE && !interrupted);
        if (has_failed)
            explain_failure(round, group);
        if (has_failed || (group->state == OVERDUE && may_have_lost_a_member(round, group)))
            group->result = ks_result_copy(group->row);
        else if (group->result)
            group->row->status = group->result->status;
        stuck |= group->state == OVERDUE;
        complete &= group->result != NULL;
        if (group->result)
            ks_recorder_add(round->recorder, group->result);
        else
            ks_store_drop(round->recorder->store, group->row);
    }
    if (!stuck)
        return complete;
    if (!interrupted)
        ks_say("a collective is stuck, and only ending the job can free its ranks");
    ks_recorder_end(round->recorder, FALSE);
    ks_recorder_clear(round->recorder);
    ks_job_abort(interrupted ? KS_EXIT_INTERRUPTED : KS_EXIT_FAILED);
}

static void take_over(void *data)
{
    Round *round = data;
    round->frozen = TRUE;
    await_groups(round);
    alarm(0);
    record_results(round);
}

/* Rank 0 hears nothing while it measures, but MPI goes on sending. */
static void start_groups(Round *round, KsMember *member)
{
    g_autoptr(GVariant) own = NULL;
    for (GroupState *group = round->groups; group < round->groups + round->count; group++) {
        g_autoptr(GVariant) request =
            g_variant_ref_sink(ks_member_request(group->row, group->devices));
        for (guint i = 0; i < group->devices->len; i++) {
            int rank = rank_at(group, i);
            round->members[rank].group = group;
            if (rank == 0)
                own = g_variant_ref(request);
            else
                ks_messages_send(round->job->messages, rank, KS_MESSAGE_COLLECTIVE, request);
        }
    }
    if (own)
        ks_member_take_part(member, own, take_over, round);
}

gboolean ks_collective_run(const GPtrArray *cases, KsJob *job, KsMember *own, KsRecorder *recorder)
{
    g_autofree GroupState *groups = g_new0(GroupState, cases->len);
    g_autofree MemberState *members = g_new0(MemberState, job->ranks);
    Round round = {job, recorder, groups, cases->len, members};
    for (guint i = 0; i < cases->len; i++) {
        const KsGroupCase *each = cases->pdata[i];
        groups[i] = (GroupState){each->members, each->row};
        ks_recorder_add_provisional(recorder, each->row);
    }
    ks_store_sync(recorder->store, TRUE);
    if (!ks_store_fault(recorder->store)) {
        start_groups(&round, own);
        await_groups(&round);
    }
    return record_results(&round);
}
