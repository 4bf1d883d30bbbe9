#include "cluster/roll.h"

#include "cluster/stop.h"
#include "model/value.h"

#define BEATS_PER_SILENCE 10
#define LONGEST_BEAT_S 5.0 /* readings travel with it */
#define LOOK_INTERVAL_S 0.1
#define LONGEST_PAUSE_S 5e-3
#define PARTING_WAIT_S 3.0 /* for the ranks to end in order, after a wish to stop */

KsLetter *ks_roll_receive(KsJob *job)
{
    g_autoptr(KsLetter) letter = ks_mail_poll(job->mail);
    if (!letter || job->peers[letter->sender].lost)
        return NULL;
    job->peers[letter->sender].deadline = ks_deadline_in(job->silence_s);
    if (letter->kind == KS_MAIL_STOP)
        ks_stop_request();
    return g_steal_pointer(&letter);
}

gboolean ks_roll_call(KsJob *job)
{
    gboolean any = FALSE;
    for (int rank = 1; rank < job->ranks; rank++) {
        KsPeer *peer = &job->peers[rank];
        if (peer->lost || peer->gone_home || !ks_deadline_passed(&peer->deadline))
            continue;
        peer->lost = ks_intern_printf("rank %d on %s fell silent", rank, peer->host);
        job->warn(peer->lost);
        any = job->has_lost = TRUE;
    }
    return any;
}

static void body_free(void *body)
{
    if (body)
        g_variant_unref(body);
}

GPtrArray *ks_roll_collect(KsJob *job, KsMailKind kind, GVariant *own)
{
    GPtrArray *bodies = g_ptr_array_new_with_free_func(body_free);
    g_ptr_array_set_size(bodies, job->ranks);
    bodies->pdata[0] = own ? g_variant_ref_sink(own) : NULL;
    KsDeadline look = {0}, parting = ks_deadline_in(kind == KS_MAIL_BYE ? PARTING_WAIT_S : 0);
    for (int rank = 1;
         rank < job->ranks && !(ks_stop_requested() && ks_deadline_passed(&parting));) {
        if (bodies->pdata[rank] || job->peers[rank].lost) {
            rank++;
            continue;
        }
        g_autoptr(KsLetter) letter = ks_roll_receive(job);
        if (!letter) {
            ks_sleep_s(ks_mail_pause_s(job->mail, LONGEST_PAUSE_S));
        } else if (letter->kind == kind) {
            bodies->pdata[letter->sender] = g_variant_ref(letter->body);
            job->peers[letter->sender].gone_home = kind == KS_MAIL_BYE;
        }
        if (ks_deadline_passed(&look)) {
            look = ks_deadline_in(LOOK_INTERVAL_S);
            ks_roll_call(job);
        }
    }
    return bodies;
}

gboolean ks_roll_beat_is_due(KsJob *job)
{
    if (ks_stop_requested() && !job->has_told_stop) {
        job->has_told_stop = TRUE;
        ks_roll_report(job, KS_MAIL_STOP, NULL);
    }
    return ks_now_s() - job->reported_at_s >=
           MIN(job->silence_s / BEATS_PER_SILENCE, LONGEST_BEAT_S);
}

void ks_roll_report(KsJob *job, KsMailKind kind, GVariant *body)
{
    ks_mail_send(job->mail, 0, kind, body);
    job->reported_at_s = ks_now_s();
}
