/* Device memory for the work on one stream, kept for the next case once it is freed.
 *
 * Buffers are cut from slabs first-fit, starting afresh with each case, so the cases before it
 * have little say in its addresses. */
#pragma once

#include "cuda/status.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Starts zeroed. */
typedef struct Pool {
    struct Slab *slabs; /* oldest first */
    struct Block *blocks;
    int64_t buffers_out;
    size_t kept_bytes;
} Pool;

ks_status pool_alloc(Pool *pool, int64_t bytes, void **buffer, ks_message *why);
void pool_free(Pool *pool, void *buffer);

/* What it holds and would give back. */
size_t pool_idle_bytes(const Pool *pool);

void pool_clear(Pool *pool);

#ifdef __cplusplus
}
#endif
