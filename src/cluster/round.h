/* Rank 0's side of one round of a collective: groups that measure one case at once. Private to
 * this room. */
#pragma once

#include "cluster/coordinator.h"

typedef struct {
    GPtrArray *groups; /* each an array of KsSeat */
    GPtrArray *rows;   /* one for each group, with no outcome yet */
} KsRound;

/* The groups of `candidates` for which the case is pending; there may be none. */
KsRound *ks_round_new(const KsCampaign *campaign, const KsCase *spec, GPtrArray **candidates,
                      guint count);
void ks_round_free(KsRound *round);

/* FALSE if it was stopped. A group with a member that is lost or retired is not run. If one hangs
 * or crashes, this does not return: only ending the job can free its ranks. */
gboolean ks_round_run(KsRound *round, const KsCampaign *campaign);
