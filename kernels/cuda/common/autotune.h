/* Choosing among a library's kernels by timing them. */
#pragma once

#include "cuda/status.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { MAX_CANDIDATES = 64 };

/* Queues one call of candidate `index`, or says in task->why why it cannot. */
typedef ks_status (*RunCandidate)(ks_task *task, void *context, int index, cudaStream_t stream);

/* Finds the fastest of `count` candidates, which come in the library's order of preference. One
 * that fails is passed over; if all do, so does this. */
ks_status autotune(ks_task *task, RunCandidate run, void *context, int count, cudaStream_t stream,
                   int *chosen);

#ifdef __cplusplus
}
#endif
