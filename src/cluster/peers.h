/* Rank 0's exchanges with all the other ranks at once. Lost ranks are left out. */
#pragma once

#include "cluster/job.h"

/* Consumes a floating `body`, which may be NULL. */
void ks_peers_send(KsJob *job, KsMessageKind kind, GVariant *body);

/* The body of a `kind` message from each rank, and `own` first, which it consumes if it is
 * floating. A lost rank has NULL, as has each that had not answered at a request to stop. */
GPtrArray *ks_peers_collect(KsJob *job, KsMessageKind kind, GVariant *own);

/* FALSE if this rank or another has an error, which `error` then holds. */
gboolean ks_peers_agree(KsJob *job, GError **error);

/* Has the other ranks, which must be serving, exit with `code`. */
void ks_peers_release(KsJob *job, int code);
