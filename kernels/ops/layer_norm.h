/* layer_norm: Y = (X - mean) / sqrt(variance + eps) * scale + shift, along each row of X.
 * The variance divides by `hidden`. Every operand has the problem's type. */
#pragma once

#include <ksweep/plugin.h>

#define KS_LAYER_NORM_EPS 1e-5

enum { KS_LAYER_NORM_X, KS_LAYER_NORM_SCALE, KS_LAYER_NORM_SHIFT, KS_LAYER_NORM_Y };

typedef struct ks_layer_norm_shape {
    int64_t rows, hidden;
} ks_layer_norm_shape;

static inline ks_layer_norm_shape ks_layer_norm_shape_of(const ks_problem *problem)
{
    ks_layer_norm_shape shape;
    shape.rows = ks_int(&problem->params, "rows");
    shape.hidden = ks_int(&problem->params, "hidden");
    return shape;
}
