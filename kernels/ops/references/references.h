/* The references that are too long to stand beside their op. A reference computes single elements
 * from the inputs' seeds, and shares no arithmetic with a checker. */
#pragma once

#include <ksweep/plugin.h>

typedef __typeof__(*(ks_reference)NULL) ks_reference_function;

ks_reference_function ks_matmul_reference; /* and matmul_bias_relu */
ks_reference_function ks_conv2d_reference, ks_conv2d_dbias;
ks_reference_function ks_attention_o, ks_attention_dq, ks_attention_dk, ks_attention_dv;
ks_reference_function ks_norm_y, ks_norm_mean, ks_norm_rstd;
ks_reference_function ks_norm_dx, ks_norm_dscale, ks_norm_dshift;
ks_reference_function ks_fft_reference;

/* The `data` of a convolution or a gradient: where these three, or their gradients, are among the
 * operands. Y comes one later if a bias is before it. */
typedef struct ks_conv2d_places {
    int x, w, y;
} ks_conv2d_places;
