/* Rank 0's side of one round of a collective: groups that measure one case at once. Private to
 * this room. */
#pragma once

#include "cluster/coordinator.h"
#include "cluster/member.h"

typedef struct {
    GPtrArray *groups; /* each an array of KsSeat */
    GPtrArray *rows;   /* one for each group, with no outcome yet */
} KsRound;

/* The groups of `candidates` for which the case is pending; there may be none. */
KsRound *ks_round_new(const KsCampaign *campaign, const KsCase *spec, const GPtrArray *candidates);
void ks_round_free(KsRound *round);

/* FALSE if it was stopped. If it hangs, this does not return: a watchdog ends the job. */
gboolean ks_round_run(KsRound *round, const KsCampaign *campaign, KsMember *member);

/* Records every row as an error, without running it. */
gboolean ks_round_fail(KsRound *round, const KsCampaign *campaign, const char *reason);
