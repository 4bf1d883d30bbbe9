/* The passes over an output that a library's fused kernel would save. They work in place on a
 * buffer that is aligned as the harness's are. */
#pragma once

#include "cuda/status.h"
#include "ops/conv2d.h"

#ifdef __cplusplus
extern "C" {
#endif

/* values[i] += bias[i / spread % channels] */
cudaError_t launch_add_bias(const ks_operand *output, void *values, const void *bias,
                            int64_t channels, int64_t spread, cudaStream_t stream);

/* Adds a convolution's bias, if it has one. */
ks_status add_conv_bias(ks_task *task, const ks_conv2d_shape *shape, void *const *operands,
                        cudaStream_t stream);

cudaError_t launch_relu(const ks_operand *output, void *values, cudaStream_t stream);

#ifdef __cplusplus
}
#endif
