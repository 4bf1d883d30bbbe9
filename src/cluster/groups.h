/* Divides a backend's seats into the groups of a collective. Pure. */
#pragma once

#include "executor/supervisor.h"

/* Rounds to run one after another; each is an array of groups that run at once, and each group an
 * array of KsSeat. `kind` is world, node or pairs.
 *
 * Pairs join the like-numbered devices of neighbours in a ring of the nodes, so that each node has
 * two partners and a bad link is the one that two slow pairs have in common. A node is in one pair
 * of a round, since its devices may share a network card. One node gives no rounds. */
GPtrArray *ks_group_rounds(const GPtrArray *seats, const char *backend, const char *kind);

/* The `members` column: n1:0-7,n2:0-7. */
const char *ks_group_members(const GPtrArray *group);
