/* The checkers of the built-in ops, on the device. They use no library and no tensor core. */
#pragma once

#include "cuda/backend/pool.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { LEAST_WORKSPACE_BYTES = 64 << 20 };

/* As ks_backend.check. It works in pieces that fit in `workspace`, and takes memory from `pool`
 * only where the least piece does not: one long transform, the gradients of one head's keys, or a
 * complex factor as a real one. */
ks_status check_outputs(ks_check *check, void *workspace, int64_t workspace_bytes, Pool *pool,
                        cudaStream_t stream);

#ifdef __cplusplus
}
#endif
