#include "cluster/worker.h"

#include "cluster/member.h"
#include "cluster/roll.h"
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
    int code; /* -1 until released */
} Worker;

static void start_case(Worker *worker, GVariant *fields)
{
    g_autoptr(KsResult) request = ks_result_decode(fields);
    const KsSeat *seat = ks_fleet_seat(worker->fleet, worker->job->rank, request->spec.backend);
    if (!ks_stop_requested())
        ks_supervisor_start(worker->supervisor, seat, &request->spec);
}

static void answer_survey(Worker *worker, GVariant *survey)
{
    int seek;
    g_autoptr(GVariant) packed = NULL;
    g_variant_get(survey, KS_SURVEY, &seek, &packed);
    g_autofree const char **descriptions = g_variant_get_bytestring_array(packed, NULL);
    ks_registry_add_python(worker->registry, descriptions, NULL); /* rank 0 has accepted them */
    ks_roll_report(worker->job, KS_MAIL_OFFER, ks_fleet_offer(worker->job, worker->registry, seek));
}

static void obey(Worker *worker, const KsLetter *letter)
{
    KsJob *job = worker->job;
    switch (letter->kind) {
    case KS_MAIL_SURVEY:
        answer_survey(worker, letter->body);
        break;
    case KS_MAIL_OFFERS:
        ks_roll_report(job, KS_MAIL_CLAIM,
                       ks_fleet_claim(worker->fleet, job, worker->registry, letter->body));
        break;
    case KS_MAIL_CASE:
        start_case(worker, letter->body);
        break;
    case KS_MAIL_START:
        ks_supervisor_release(worker->supervisor);
        break;
    default:
        ks_supervisor_dismiss(worker->supervisor);
        if (letter->kind == KS_MAIL_COLLECTIVE)
            ks_member_take_part(worker->member, letter->body, NULL, NULL);
        else if (letter->kind == KS_MAIL_RELEASE)
            worker->code = g_variant_get_int32(letter->body);
    }
}

/* Readings wait for a heartbeat or a result, which keeps rank 0's letters few. */
static void attend(Worker *worker)
{
    KsJob *job = worker->job;
    KsSupervisor *supervisor = worker->supervisor;
    gboolean was_ready = ks_supervisor_is_ready(supervisor);
    double pause_s = was_ready                           ? READY_PAUSE_S
                     : ks_supervisor_is_busy(supervisor) ? BUSY_PAUSE_S
                                                         : ks_mail_pause_s(job->mail, IDLE_PAUSE_S);
    g_autoptr(KsResult) result = ks_supervisor_wait(supervisor, pause_s);
    gboolean is_due = ks_roll_beat_is_due(job);
    GVariant *readings = is_due || result ? ks_supervisor_take_readings(supervisor) : NULL;
    if (is_due || readings)
        ks_roll_report(job, KS_MAIL_ALIVE, readings);
    if (ks_stop_requested())
        ks_supervisor_dismiss(supervisor);
    else if (result)
        ks_mail_send(job->mail, 0, KS_MAIL_RESULT, ks_result_encode(result));
    else if (!was_ready && ks_supervisor_is_ready(supervisor))
        ks_mail_send(job->mail, 0, KS_MAIL_READY, NULL);
}

int ks_worker_serve(KsJob *job, KsRegistry *registry, const GError *error)
{
    g_autoptr(KsFleet) fleet = ks_fleet_new();
    g_autoptr(KsSupervisor) supervisor = ks_supervisor_new(registry);
    Worker worker = {job, registry, fleet, supervisor, ks_member_new(job, fleet, registry), -1};
    ks_roll_report(job, KS_MAIL_HELLO,
                   g_variant_new_string(error ? ks_intern(error->message) : ""));
    while (worker.code < 0) {
        g_autoptr(KsLetter) letter = ks_mail_poll(job->mail);
        if (letter)
            obey(&worker, letter);
        else
            attend(&worker);
    }
    ks_member_free(worker.member);
    ks_roll_report(job, KS_MAIL_BYE, NULL);
    ks_mail_flush(job->mail);
    return worker.code;
}
