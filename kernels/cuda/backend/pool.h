/* Device memory in the order of a stream, kept for the next case once it is freed. */
#ifndef KSWEEP_CUDA_POOL_H
#define KSWEEP_CUDA_POOL_H

#include "cuda/status.h"

typedef struct Pool {
    cudaMemPool_t handle;
    cudaStream_t stream;
    size_t device_bytes;
    int64_t buffers_out;
} Pool;

ks_status pool_open(Pool *pool, int device_index, cudaStream_t stream, ks_message *why);
void pool_close(Pool *pool);
ks_status pool_alloc(Pool *pool, int64_t bytes, void **buffer, ks_message *why);
void pool_free(Pool *pool, void *buffer);

#endif
