/* Rank 0's loop over the cases that one device measures alone. Private to this room. */
#pragma once

#include "cluster/coordinator.h"

/* Runs the schedule to its end, or returns FALSE once stopped. Every rank is then idle. `loss` is
 * set to a sentence about a rank that fell silent, if one did. */
gboolean ks_dispatch(const KsCampaign *campaign, KsSchedule *schedule, const char **loss);
