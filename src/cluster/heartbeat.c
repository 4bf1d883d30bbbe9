#include "cluster/heartbeat.h"

#include "cluster/stop.h"
#include "model/value.h"
#include "view/say.h"

#define BEATS_PER_SILENCE 10
#define LONGEST_BEAT_S 5.0 /* readings travel with it */

KsMessage *ks_heartbeat_receive(KsJob *job)
{
    g_autoptr(KsMessage) message = ks_messages_poll(job->messages);
    if (!message || job->peers[message->sender].lost)
        return NULL;
    job->peers[message->sender].deadline = ks_deadline_in(job->silence_s);
    if (message->kind == KS_MESSAGE_STOP)
        ks_stop_request();
    return g_steal_pointer(&message);
}

gboolean ks_heartbeat_check(KsJob *job)
{
    gboolean any = FALSE;
    for (int rank = 1; rank < job->ranks; rank++) {
        KsPeer *peer = &job->peers[rank];
        if (peer->lost || peer->has_ended || !ks_deadline_passed(&peer->deadline))
            continue;
        peer->lost = ks_intern_printf("rank %d on %s fell silent", rank, peer->host);
        ks_warn_of(peer->lost);
        any = job->has_lost = TRUE;
    }
    return any;
}

gboolean ks_heartbeat_is_due(KsJob *job)
{
    if (ks_stop_requested() && !job->has_told_stop) {
        job->has_told_stop = TRUE;
        ks_heartbeat_send(job, KS_MESSAGE_STOP, NULL);
    }
    return ks_now_s() - job->reported_at_s >=
           MIN(job->silence_s / BEATS_PER_SILENCE, LONGEST_BEAT_S);
}

void ks_heartbeat_send(KsJob *job, KsMessageKind kind, GVariant *body)
{
    ks_messages_send(job->messages, 0, kind, body);
    job->reported_at_s = ks_now_s();
}
