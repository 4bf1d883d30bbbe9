/* Unfolds the input of a convolution into the matrix that makes it a product. */
#pragma once

#include "ops/conv2d.h"
#include "thread_pool.h"

/* `x` points to a group's first channel in one image, and elements have `bytes` bytes.
 * NCHW gives a column for each of the output's `pixels`, ordered as OIHW filters are;
 * NHWC a row for each, ordered as OHWI filters are. */
void ks_unfold(const ks_conv2d_shape *shape, int64_t bytes, const void *x, ks_range pixels,
               void *patches);
