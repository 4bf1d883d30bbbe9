/* Copies every patch of some images into a matrix, so that a convolution becomes a product.
 *
 *   nchw: [image][channel][kernel row][kernel column] x [output pixel]
 *   nhwc: [group][image][output pixel] x [kernel row][kernel column][channel of the group] */
#pragma once

#include "cuda/status.h"
#include "ops/conv2d.h"

#ifdef __cplusplus
extern "C" {
#endif

cudaError_t launch_unfold(const ks_conv2d_shape *shape, ks_dtype dtype, int64_t images,
                          const void *x, void *patches, cudaStream_t stream);

#ifdef __cplusplus
}
#endif
