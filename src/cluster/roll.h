/* Who is still there. Rank 0 gives every other rank a deadline, which each letter renews, and a
 * rank that has nothing to say sends a heartbeat. */
#pragma once

#include "cluster/job.h"

/* On rank 0: the next letter, or NULL. It drops those of lost ranks, and acts on KS_MAIL_STOP. */
KsLetter *ks_roll_receive(KsJob *job);

/* On rank 0, several times a second while it waits: names and loses the ranks that have been silent
 * for too long. TRUE if there were any. */
gboolean ks_roll_call(KsJob *job);

/* On rank 0: the body of a `kind` letter from each rank, and `own` first, which it consumes if it
 * is floating. A lost rank has NULL, as has each that had not answered at a wish to stop. */
GPtrArray *ks_roll_collect(KsJob *job, KsMailKind kind, GVariant *own);

/* On the other ranks: passes on a wish to stop, once, and says whether a heartbeat is due. Any
 * letter will do for one, if it is sent by ks_roll_report(). */
gboolean ks_roll_beat_is_due(KsJob *job);
void ks_roll_report(KsJob *job, KsMailKind kind, GVariant *body);
