/* The f64 references of a convolution and its two gradients. */
#pragma once

#include <ksweep/plugin.h>

/* Any one of X, W and Y, or its gradient, is the output. The pairs are height and width. */
typedef struct ks_convolution {
    const ks_operand *x, *w, *y;
    int64_t groups, stride[2], pad[2], dilation[2];
} ks_convolution;

/* The rest is as for ks_op.reference. */
void ks_convolution_reference(const ks_convolution *convolution, const int64_t *indices,
                              int64_t count, double *expected);
