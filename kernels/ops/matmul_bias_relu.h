/* matmul_bias_relu: Y = max(X W + bias, 0), row-major.
 * X is m x k and W is k x n. The bias has n elements of the output's type. */
#pragma once

#include "ops/matmul.h"

enum { KS_LINEAR_X, KS_LINEAR_W, KS_LINEAR_BIAS, KS_LINEAR_Y };

/* The shape of the product X W. */
static inline ks_matmul_shape ks_matmul_bias_relu_shape_of(const ks_problem *problem)
{
    ks_matmul_shape shape;
    shape.m = ks_int(&problem->params, "m");
    shape.n = shape.ldb = ks_int(&problem->params, "n");
    shape.k = shape.lda = ks_int(&problem->params, "k");
    shape.batch = 1;
    shape.trans_a = shape.trans_b = shape.is_complex = false;
    return shape;
}
