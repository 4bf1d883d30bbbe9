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

/* What a kernel finds in a whole buffer. It lies on the device, and starts zeroed. */
typedef struct Totals {
    unsigned long long sum;          /* a count, or a digest */
    unsigned long long from_the_end; /* how far before the end the first difference is */
    unsigned long long largest_bits; /* of a double that is not negative, so they sort as it does */
} Totals;

cudaError_t launch_fill(const ks_operand *operand, void *buffer, cudaStream_t stream);

/* Counts the scalars that are poison, NaN or infinite. */
cudaError_t launch_scan(const ks_operand *operand, const void *buffer, Totals *totals,
                        cudaStream_t stream);

cudaError_t launch_digest(const void *buffer, int64_t bytes, Totals *totals, cudaStream_t stream);

cudaError_t launch_compare(const ks_operand *operand, const void *buffer, const void *other,
                           Totals *totals, cudaStream_t stream);

cudaError_t launch_gather(const ks_operand *operand, const void *buffer, Slot *slots, int64_t count,
                          cudaStream_t stream);

/* Reads a zeroed buffer through the L2 cache, and writes nothing. */
cudaError_t launch_read(void *zeros, int64_t bytes, cudaStream_t stream);

cudaError_t launch_spin(int64_t duration_ns, cudaStream_t stream);

#ifdef __cplusplus
}
#endif
