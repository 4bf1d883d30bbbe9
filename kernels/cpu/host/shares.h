/* Kernels whose threads each compute a share of the output. The shares are cut as the backend cuts
 * a buffer to fill it, so a large operand's pages lie on the NUMA node of the core that reads them.
 */
#pragma once

#include "cpu/host/cache.h"
#include "cpu/state.h"

typedef struct ks_shares {
    /* Computes these elements of the output. */
    void (*compute)(const struct ks_shares *shares, ks_range elements);
    ks_dtype dtype;
    bool outgrows_cache;
    int parts;
    int64_t count;
    void *const *operands;
} ks_shares;

/* Makes task->state. A thread is worth its start from `grain` elements of the output. */
ks_status ks_shares_prepare(ks_task *task, void (*compute)(const ks_shares *, ks_range),
                            double grain);

/* As ks_impl.run. */
ks_status ks_shares_run(ks_task *task, void *const *operands, void *stream);
