/* The collectives, all out of place. Reductions are sums. A broadcast's root must fill its own
 * receive buffer too.
 *
 *                    send           receive
 *   all_reduce       count          count
 *   broadcast        count          count
 *   all_gather       share          ranks * share
 *   reduce_scatter   ranks * share  share
 *   all_to_all       ranks * share  ranks * share
 *   send_recv        count          count
 *
 * send_recv has two members. The second sends once it has received, unless `both_ways`. */
#pragma once

#include <ksweep/plugin.h>

#define KS_COLLECTIVE_ROOT 0
#define KS_SHARE_ALIGNMENT 16 /* bytes; NCCL moves that many at a time, where it can */

enum { KS_COLLECTIVE_SEND, KS_COLLECTIVE_RECEIVE };

typedef struct ks_collective_shape {
    int64_t count; /* elements in `bytes`, rounded down */
    int64_t share; /* count / ranks, rounded down to KS_SHARE_ALIGNMENT unless it is less */
} ks_collective_shape;

static inline ks_collective_shape ks_collective_shape_of(const ks_problem *problem)
{
    ks_collective_shape shape;
    shape.count = ks_int(&problem->params, "bytes") / ks_dtype_bytes(problem->dtype);
    shape.share = shape.count / problem->ranks;
    int64_t step = KS_SHARE_ALIGNMENT / ks_dtype_bytes(problem->dtype);
    shape.share -= shape.share > step ? shape.share % step : 0;
    return shape;
}

static inline bool ks_both_ways(const ks_problem *problem)
{
    return ks_int(&problem->params, "both_ways");
}

/* For an implementation of send_recv to call: the op is described before its group is known. */
static inline ks_status ks_require_two_members(ks_task *task)
{
    if (task->group->ranks == 2)
        return KS_OK;
    return ks_fail(&task->why, KS_UNSUPPORTED,
                   "send_recv needs two members, and this group has %d; use group=all_pairs",
                   task->group->ranks);
}
