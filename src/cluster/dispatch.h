/* Rank 0's loop over the cases that one device measures alone. Private to this room. */
#pragma once

#include "cluster/coordinator.h"

typedef struct KsDispatcher KsDispatcher;

/* Sets `rows` to how many are pending. */
KsDispatcher *ks_dispatcher_new(const KsCampaign *campaign, const GPtrArray *cases, int64_t *rows);
void ks_dispatcher_free(KsDispatcher *dispatcher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KsDispatcher, ks_dispatcher_free)

/* Runs the cases to their end, or returns FALSE once stopped. Every rank is then idle. */
gboolean ks_dispatch(KsDispatcher *dispatcher);
