/* The backend's own kernels. Each function queues one and gives the launch's outcome. */
#pragma once

#include "cuda/status.h"

#ifdef __cplusplus
extern "C" {
#endif

/* An index on the way to the device, and that element's value on the way back. */
typedef union Slot {
    int64_t index;
    double value;
} Slot;

cudaError_t launch_fill(const ks_operand *operand, void *buffer, cudaStream_t stream);

/* Adds the number of scalars that are poison, NaN or infinite to `bad_count`, on the device. */
cudaError_t launch_scan(const ks_operand *operand, const void *buffer, int64_t *bad_count,
                        cudaStream_t stream);

cudaError_t launch_gather(const ks_operand *operand, const void *buffer, Slot *slots, int64_t count,
                          cudaStream_t stream);

/* Reads a zeroed buffer through the L2 cache, and writes nothing. */
cudaError_t launch_read(void *zeros, int64_t bytes, cudaStream_t stream);

cudaError_t launch_spin(int64_t duration_ns, cudaStream_t stream);

#ifdef __cplusplus
}
#endif
