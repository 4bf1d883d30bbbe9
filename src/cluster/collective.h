/* Rank 0's side of one round of a collective: groups that measure one case at once. */
#pragma once

#include "cluster/member.h"
#include "recorder/recorder.h"
#include "schedule/rounds.h"

/* `cases` holds KsGroupCase, whose rows get their status and `at_fault`. FALSE if it was stopped.
 * If a rank itself hangs or crashes, this does not return: only ending the job can free its ranks.
 */
gboolean ks_collective_run(const GPtrArray *cases, KsJob *job, KsMember *own, KsRecorder *recorder);
