#include "cluster/peers.h"

#include "cluster/heartbeat.h"
#include "cluster/stop.h"
#include "model/fault.h"
#include "view/say.h"

#define LOOK_INTERVAL_S 0.1
#define LONGEST_PAUSE_S 5e-3
#define PARTING_WAIT_S 3.0 /* for the ranks to end in order, after a request to stop */

static void body_free(void *body)
{
    if (body)
        g_variant_unref(body);
}

GPtrArray *ks_peers_collect(KsJob *job, KsMessageKind kind, GVariant *own)
{
    GPtrArray *bodies = g_ptr_array_new_with_free_func(body_free);
    g_ptr_array_set_size(bodies, job->ranks);
    bodies->pdata[0] = own ? g_variant_ref_sink(own) : NULL;
    KsDeadline look = {0}, parting = ks_deadline_in(kind == KS_MESSAGE_BYE ? PARTING_WAIT_S : 0);
    for (int rank = 1;
         rank < job->ranks && !(ks_stop_requested() && ks_deadline_passed(&parting));) {
        if (bodies->pdata[rank] || job->peers[rank].lost) {
            rank++;
            continue;
        }
        g_autoptr(KsMessage) message = ks_heartbeat_receive(job);
        if (!message) {
            ks_sleep_s(ks_messages_pause_s(job->messages, LONGEST_PAUSE_S));
        } else if (message->kind == kind) {
            bodies->pdata[message->sender] = g_variant_ref(message->body);
            job->peers[message->sender].has_ended = kind == KS_MESSAGE_BYE;
        }
        if (ks_deadline_passed(&look)) {
            look = ks_deadline_in(LOOK_INTERVAL_S);
            ks_heartbeat_check(job);
        }
    }
    return bodies;
}

gboolean ks_peers_agree(KsJob *job, GError **error)
{
    g_autoptr(GPtrArray) hellos = *error ? NULL : ks_peers_collect(job, KS_MESSAGE_HELLO, NULL);
    for (int rank = 1; !*error && rank < job->ranks; rank++) {
        const char *text =
            hellos->pdata[rank] ? g_variant_get_string(hellos->pdata[rank], NULL) : "";
        if (*text)
            ks_refuse(error, "on %s: %s", job->peers[rank].host, text);
    }
    return !*error;
}

void ks_peers_send(KsJob *job, KsMessageKind kind, GVariant *body)
{
    g_autoptr(GVariant) kept = body ? g_variant_ref_sink(body) : NULL;
    for (int rank = 1; rank < job->ranks; rank++)
        if (!job->peers[rank].lost)
            ks_messages_send(job->messages, rank, kind, kept);
}

void ks_peers_release(KsJob *job, int code)
{
    if (job->has_lost)
        return;
    ks_peers_send(job, KS_MESSAGE_RELEASE, g_variant_new_int32(code));
    g_ptr_array_unref(ks_peers_collect(job, KS_MESSAGE_BYE, NULL));
    for (int rank = 1; rank < job->ranks && !job->has_lost; rank++) {
        job->has_lost = !job->peers[rank].has_ended;
        if (job->has_lost)
            ks_warn("rank %d on %s does not stop", rank, job->peers[rank].host);
    }
}
