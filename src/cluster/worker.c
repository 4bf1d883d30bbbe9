#include "cluster/worker.h"

#include "cluster/discovery.h"
#include "cluster/heartbeat.h"
#include "cluster/member.h"
#include "cluster/stop.h"
#include "executor/supervisor.h"
#include "model/codec.h"

#define IDLE_PAUSE_S 10e-3
#define BUSY_PAUSE_S 50e-3 /* the executor's answer ends it at once */
#define READY_PAUSE_S 2e-3 /* by which devices that start together can differ */

typedef struct {
    KsJob *job;
    KsRegistry *registry;
    KsFleet *fleet;
    KsSupervisor *supervisor;
    KsMember *member;
    int code;    /* -1 until released */
    GQueue held; /* GVariant: the cases that wait for the executor */
} Worker;

static void start_held_case(Worker *worker)
{
    if (worker->held.length == 0 || ks_supervisor_is_busy(worker->supervisor))
        return;
    g_autoptr(GVariant) fields = g_queue_pop_head(&worker->held);
    g_autoptr(KsResult) request = ks_result_decode(fields);
    const KsAssignedDevice *assigned =
        ks_fleet_device(worker->fleet, worker->job->rank, request->spec.backend);
    if (!ks_stop_requested())
        ks_supervisor_start(worker->supervisor, assigned, &request->spec);
}

static void report_resources(Worker *worker, GVariant *request)
{
    int gpu_search;
    g_autoptr(GVariant) packed = NULL;
    g_variant_get(request, KS_DISCOVER, &gpu_search, &packed);
    g_autofree const char **descriptions = g_variant_get_bytestring_array(packed, NULL);
    ks_registry_describe_plugins(worker->registry, descriptions,
                                 NULL); /* rank 0 has accepted them */
    ks_heartbeat_send(worker->job, KS_MESSAGE_RESOURCES,
                      ks_discover_resources(worker->job, worker->registry, gpu_search));
}

static void on_message(Worker *worker, const KsMessage *message)
{
    KsJob *job = worker->job;
    switch (message->kind) {
    case KS_MESSAGE_DISCOVER:
        report_resources(worker, message->body);
        break;
    case KS_MESSAGE_HOST_RESOURCES:
        ks_heartbeat_send(
            job, KS_MESSAGE_ASSIGNED,
            ks_discover_assigned(worker->fleet, job, worker->registry, message->body));
        break;
    case KS_MESSAGE_CASE:
        g_queue_push_tail(&worker->held, g_variant_ref(message->body));
        break;
    case KS_MESSAGE_START:
        ks_supervisor_release(worker->supervisor);
        break;
    case KS_MESSAGE_COLLECTIVE:
        ks_member_take_part(worker->member, message->body, NULL, NULL);
        break;
    default:
        g_queue_clear_full(&worker->held, (GDestroyNotify)g_variant_unref);
        ks_supervisor_stop(worker->supervisor);
        if (message->kind == KS_MESSAGE_HALT)
            ks_heartbeat_send(job, KS_MESSAGE_HALTED,
                              ks_supervisor_take_readings(worker->supervisor));
        else if (message->kind == KS_MESSAGE_RELEASE)
            worker->code = g_variant_get_int32(message->body);
    }
}

/* Readings wait for a heartbeat or a result, which keeps rank 0's messages few. */
static void poll_executor(Worker *worker)
{
    KsJob *job = worker->job;
    KsSupervisor *supervisor = worker->supervisor;
    gboolean was_ready = ks_supervisor_is_ready(supervisor);
    double pause_s = was_ready ? READY_PAUSE_S
                     : ks_supervisor_is_busy(supervisor)
                         ? BUSY_PAUSE_S
                         : ks_messages_pause_s(job->messages, IDLE_PAUSE_S);
    g_autoptr(KsResult) result = ks_supervisor_wait(supervisor, pause_s);
    gboolean is_due = ks_heartbeat_is_due(job);
    GVariant *readings = is_due || result ? ks_supervisor_take_readings(supervisor) : NULL;
    if (is_due || readings)
        ks_heartbeat_send(job, KS_MESSAGE_HEARTBEAT, readings);
    if (ks_stop_requested())
        ks_supervisor_stop(supervisor);
    else if (result)
        ks_messages_send(job->messages, 0, KS_MESSAGE_RESULT, ks_result_encode(result));
    else if (!was_ready && ks_supervisor_is_ready(supervisor))
        ks_messages_send(job->messages, 0, KS_MESSAGE_READY, NULL);
}

int ks_worker_serve(KsJob *job, KsRegistry *registry, const GError *error)
{
    g_autoptr(KsFleet) fleet = ks_fleet_new();
    g_autoptr(KsSupervisor) supervisor = ks_supervisor_new(registry);
    Worker worker = {
        job, registry, fleet, supervisor, ks_member_new(job, fleet, registry, supervisor), -1};
    ks_heartbeat_send(job, KS_MESSAGE_HELLO,
                      g_variant_new_string(error ? ks_intern(error->message) : ""));
    while (worker.code < 0) {
        g_autoptr(KsMessage) message = ks_messages_poll(job->messages);
        if (message)
            on_message(&worker, message);
        else
            poll_executor(&worker);
        start_held_case(&worker);
    }
    ks_member_free(worker.member);
    ks_heartbeat_send(job, KS_MESSAGE_BYE, NULL);
    ks_messages_flush(job->messages);
    return worker.code;
}
