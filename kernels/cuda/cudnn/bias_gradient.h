/* The gradient of a convolution's bias: each channel's sum of dY, with the same bits every call. */
#pragma once

#include <cuda_runtime_api.h>

#include "ops/conv2d.h"

#ifdef __cplusplus
extern "C" {
#endif

int64_t bias_gradient_bytes(const ks_conv2d_shape *shape, ks_dtype dtype); /* of `workspace` */

/* `operands` are conv2d_backward_weights's. */
cudaError_t launch_bias_gradient(const ks_conv2d_shape *shape, ks_dtype dtype,
                                 void *const *operands, void *workspace, cudaStream_t stream);

#ifdef __cplusplus
}
#endif
