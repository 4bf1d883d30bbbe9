/* Who is still there. Rank 0 gives every other rank a deadline, which each message renews, and a
 * rank that has nothing to say sends a heartbeat. */
#pragma once

#include "cluster/job.h"

/* On rank 0: the next message, or NULL. It drops those of lost ranks, and acts on KS_MESSAGE_STOP.
 */
KsMessage *ks_heartbeat_receive(KsJob *job);

/* On rank 0, several times a second while it waits: names and loses the ranks that have been silent
 * for too long. TRUE if there were any. */
gboolean ks_heartbeat_check(KsJob *job);

/* On the other ranks: passes on a request to stop, once, and says whether a heartbeat is due. Any
 * message will do for one, if it is sent by ks_heartbeat_send(). */
gboolean ks_heartbeat_is_due(KsJob *job);
void ks_heartbeat_send(KsJob *job, KsMessageKind kind, GVariant *body);
