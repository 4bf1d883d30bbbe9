#include "cluster/worker.h"

#include "cluster/member.h"
#include "cluster/stop.h"
#include "model/clock.h"
#include "model/codec.h"

#define IDLE_PAUSE_S 10e-3
#define BUSY_PAUSE_S 50e-3 /* the executor's answer ends it at once */
#define BEATS_PER_SILENCE 10

typedef struct {
    KsJob *job;
    const KsFleet *fleet;
    KsSupervisor *supervisor;
    KsMember *member;
    gboolean stopped;
    double beat_at_s;
    int code; /* -1 until released */
} Worker;

static void start_case(Worker *worker, GVariant *fields)
{
    g_autoptr(KsResult) request = ks_result_decode(fields);
    const KsSeat *seat = ks_fleet_seat(worker->fleet, worker->job->rank, request->spec.backend);
    ks_supervisor_start(worker->supervisor, seat, &request->spec);
}

static void obey(Worker *worker, const KsLetter *letter)
{
    if (letter->kind == KS_MAIL_CASE) {
        if (!worker->stopped)
            start_case(worker, letter->body);
        return;
    }
    ks_supervisor_dismiss(worker->supervisor);
    if (letter->kind == KS_MAIL_COLLECTIVE)
        ks_member_take_part(worker->member, letter->body);
    else if (letter->kind == KS_MAIL_RELEASE)
        worker->code = g_variant_get_int32(letter->body);
}

static void report(Worker *worker, const KsResult *result)
{
    KsJob *job = worker->job;
    if (ks_stop_requested() && !worker->stopped) {
        worker->stopped = TRUE;
        ks_mail_send(job->mail, 0, KS_MAIL_STOP, NULL);
        ks_supervisor_dismiss(worker->supervisor);
    } else if (result) {
        ks_mail_send(job->mail, 0, KS_MAIL_RESULT, ks_result_encode(result));
    } else if (ks_now_s() >= worker->beat_at_s) {
        ks_mail_send(job->mail, 0, KS_MAIL_ALIVE, NULL);
    } else {
        return;
    }
    worker->beat_at_s = ks_now_s() + job->silence_s / BEATS_PER_SILENCE;
}

int ks_worker_serve(KsJob *job, const KsFleet *fleet, const KsRegistry *registry)
{
    g_autoptr(KsSupervisor) supervisor = ks_supervisor_new(registry);
    Worker worker = {job, fleet, supervisor, ks_member_new(job, fleet, registry), .code = -1};
    while (worker.code < 0) {
        g_autoptr(KsLetter) letter = ks_mail_poll(job->mail);
        if (letter) {
            obey(&worker, letter);
            continue;
        }
        double pause_s = ks_supervisor_is_busy(supervisor)
                             ? BUSY_PAUSE_S
                             : ks_mail_pause_s(job->mail, IDLE_PAUSE_S);
        g_autoptr(KsResult) result = ks_supervisor_wait(supervisor, pause_s);
        report(&worker, result);
    }
    ks_member_free(worker.member);
    ks_mail_send(job->mail, 0, KS_MAIL_BYE, NULL);
    ks_mail_flush(job->mail);
    return worker.code;
}
