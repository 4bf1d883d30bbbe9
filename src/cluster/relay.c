#include "cluster/relay.h"

#include "cluster/heartbeat.h"
#include "cluster/stop.h"
#include "cluster/watchdog.h"
#include "executor/signals.h"

#define POLL_S 50e-3
#define PROGRESS_S 1.0
#define LAST_WAIT_S 1.0 /* after another member's failure: this one may be about to crash too */
#define MAX_VALUES 4

enum { ENDED = -1, FAILED = -2 }; /* in place of a step's signature */

typedef struct {
    KsJob *job;
    KsSupervisor *supervisor;
    MPI_Comm comm;
    int rank, ranks;
    KsResult *result; /* once the executor is done */
    gboolean has_told_others;
} Relay;

static gboolean has_failed(const Relay *relay)
{
    if (!relay->result)
        return TRUE;
    ks_status status = ks_result_status(relay->result);
    return status == KS_CRASHED || status == KS_TIMEOUT || ks_result_was_not_run(relay->result);
}

/* A member that waits in a kernel for this one would else wait out its timeout. */
static void tell_others(Relay *relay)
{
    relay->has_told_others = TRUE;
    for (int rank = 0; rank < relay->ranks; rank++)
        if (rank != relay->rank)
            MPI_Send(NULL, 0, MPI_BYTE, rank, 0, relay->comm);
}

static void report_progress(Relay *relay)
{
    if (ks_now_s() - relay->job->reported_at_s < PROGRESS_S)
        return;
    ks_heartbeat_send(relay->job, KS_MESSAGE_PROGRESS,
                      ks_supervisor_take_readings(relay->supervisor));
    ks_messages_push(relay->job->messages);
}

/* NULL if the executor is done, or is given up. */
static GVariant *await_step(Relay *relay)
{
    KsDeadline last_wait = ks_deadline_in(LAST_WAIT_S);
    for (int is_told = FALSE;
         !ks_stop_requested() && !(is_told && ks_deadline_passed(&last_wait));) {
        relay->result = ks_supervisor_wait(relay->supervisor, POLL_S);
        GVariant *step = ks_supervisor_take_step(relay->supervisor);
        ks_watchdog_renew();
        if (relay->result && has_failed(relay))
            tell_others(relay);
        if (relay->result || step)
            return step;
        report_progress(relay);
        MPI_Iprobe(MPI_ANY_SOURCE, 0, relay->comm, &is_told, MPI_STATUS_IGNORE);
    }
    if (ks_stop_requested())
        tell_others(relay);
    return NULL;
}

/* The members first make sure that all of them take the same step, or that all have ended. */
static gboolean take_step(Relay *relay, GVariant *step)
{
    int root = KS_MAXIMUM;
    gsize size = 0;
    g_autofree void *data = NULL;
    if (step) {
        g_autoptr(GVariant) bytes = NULL;
        g_variant_get(step, KS_STEP, &root, &bytes, NULL);
        size = g_variant_get_size(bytes);
        data = g_memdup2(g_variant_get_data(bytes), size);
    }
    double signature = step                ? (double)size * (relay->ranks + 1) + root + 1
                       : has_failed(relay) ? FAILED
                                           : ENDED;
    double shared[2 + MAX_VALUES] = {signature, -signature};
    size_t value_bytes = root == KS_MAXIMUM ? MIN(size, MAX_VALUES * sizeof(double)) : 0;
    if (data)
        memcpy(shared + 2, data, value_bytes);
    MPI_Allreduce(MPI_IN_PLACE, shared, G_N_ELEMENTS(shared), MPI_DOUBLE, MPI_MAX, relay->comm);
    if (shared[0] != -shared[1] || signature == FAILED)
        return FALSE;
    if (root != KS_MAXIMUM)
        MPI_Bcast(data, (int)size, MPI_BYTE, root, relay->comm);
    else if (data)
        memcpy(data, shared + 2, value_bytes);
    if (step)
        ks_supervisor_answer_step(relay->supervisor, data, size);
    return TRUE;
}

static KsRelayOutcome run_steps(Relay *relay)
{
    for (int64_t steps = 0;; steps++) {
        g_autoptr(GVariant) step = await_step(relay);
        if (!take_step(relay, step)) {
            g_autofree char *fault = NULL;
            if (step)
                g_variant_get(step, KS_STEP, NULL, NULL, &fault);
            gboolean has_ended = !step && !has_failed(relay);
            return (KsRelayOutcome){
                NULL, ks_supervisor_fatal_signal(relay->supervisor), steps + (step || has_ended),
                has_ended ? relay->result->message : ks_intern(fault ? fault : "")};
        }
        if (!step)
            return (KsRelayOutcome){g_steal_pointer(&relay->result)};
        if (relay->rank == 0)
            report_progress(relay);
    }
}

/* SIGKILL and a suspension come from outside, so the group gets one more try. */
KsRelayOutcome ks_relay(KsJob *job, KsSupervisor *supervisor, MPI_Comm comm,
                        const KsAssignedDevice *assigned, const KsResult *blank)
{
    for (gboolean is_last_try = FALSE;; is_last_try = TRUE) {
        Relay relay = {job, supervisor, comm};
        MPI_Comm_rank(comm, &relay.rank);
        MPI_Comm_size(comm, &relay.ranks);
        ks_supervisor_start_member(supervisor, assigned, blank, relay.rank);
        KsRelayOutcome outcome = run_steps(&relay);
        if (outcome.result)
            return outcome;
        g_autoptr(KsResult) own = relay.result;
        enum { TELLERS, SUSPENDED, KILLED, STOPPING };
        int counts[] = {relay.has_told_others, own && ks_result_was_not_run(own),
                        outcome.fatal_signal == SIGKILL, ks_stop_requested()};
        MPI_Allreduce(MPI_IN_PLACE, counts, G_N_ELEMENTS(counts), MPI_INT, MPI_SUM, comm);
        for (int i = relay.has_told_others; i < counts[TELLERS]; i++)
            MPI_Recv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
        if (is_last_try && counts[SUSPENDED]) {
            outcome.result = ks_result_copy(blank);
            ks_result_mark_not_run(outcome.result, KS_INTERRUPTED, KS_SUSPENDED);
        }
        if (is_last_try || counts[STOPPING] || counts[SUSPENDED] + counts[KILLED] == 0)
            return outcome;
        ks_supervisor_stop(supervisor);
    }
}
