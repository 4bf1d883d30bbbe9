/* Divides a backend's devices into the groups of a collective. Pure. */
#pragma once

#include "model/assigned_device.h"

/* Rounds to run one after another; each is an array of groups that run at once, and each group an
 * array of KsAssignedDevice. `kind` is world, node, pairs or all_pairs.
 *
 * Pairs join the like-numbered devices of neighbours in a ring of the nodes, so that each node has
 * two partners and a bad link is the one that two slow pairs have in common. A node is in one pair
 * of a round, since its devices may share a network card. One node gives no rounds.
 *
 * all_pairs joins every two of n devices, in n - 1 rounds, or n if that is odd. */
GPtrArray *ks_group_rounds(const GPtrArray *devices, const char *backend, const char *kind);

/* Beyond this many devices, all_pairs gives no rounds: each case makes n (n - 1) / 2 rows. */
#define KS_MAX_ALL_PAIRS 256

/* The `members` column: n1:0-7,n2:0-7. */
const char *ks_group_members(const GPtrArray *group);
