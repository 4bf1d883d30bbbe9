/* matmul: C = op(A) op(B), row-major and packed, `batch` times.
 * A is m x k (k x m if trans_a) and B is k x n (n x k if trans_b). With `complex`, each operand
 * has a last axis for the two parts, and nothing is conjugated. */
#pragma once

#include <ksweep/plugin.h>

enum { KS_MATMUL_A, KS_MATMUL_B, KS_MATMUL_C };

typedef struct ks_matmul_shape {
    int64_t m, n, k, batch;
    bool trans_a, trans_b, is_complex;
    int64_t lda, ldb; /* elements in a stored row; C's is n */
} ks_matmul_shape;

static inline ks_matmul_shape ks_matmul_shape_of(const ks_problem *problem)
{
    ks_matmul_shape shape;
    shape.m = ks_int(&problem->params, "m");
    shape.n = ks_int(&problem->params, "n");
    shape.k = ks_int(&problem->params, "k");
    shape.batch = ks_int(&problem->params, "batch");
    shape.trans_a = ks_int(&problem->params, "trans_a");
    shape.trans_b = ks_int(&problem->params, "trans_b");
    shape.is_complex = ks_int(&problem->params, "complex");
    shape.lda = shape.trans_a ? shape.m : shape.k;
    shape.ldb = shape.trans_b ? shape.k : shape.n;
    return shape;
}
