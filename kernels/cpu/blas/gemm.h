/* Row-major products on whichever CBLAS the module links. */
#pragma once

#ifdef MKL_ILP64
#include <mkl_cblas.h>
#else
#include <cblas.h>
#endif

#include "ops/matmul.h"

typedef struct ks_gemm {
    ks_dtype dtype; /* f32 or f64 */
    bool trans_a, trans_b;
    int64_t m, n, k, lda, ldb, ldc;
    bool is_complex;
} ks_gemm;

/* The factors of a complex call, by whether it is in f64. */
extern const void *const ks_complex_one[2], *const ks_complex_zero[2];

/* One product of the batch. */
ks_gemm ks_gemm_of(ks_dtype dtype, const ks_matmul_shape *shape);

/* "sgemm", or "sgemv" and the like where one side is a vector. */
const char *ks_gemm_routine(const ks_gemm *gemm);

/* As ks_require_origin(), for every routine that ks_gemm_run() calls. */
ks_status ks_gemm_require_origin(ks_task *task, const char *library, const void *own_symbol);

void ks_gemm_run(const ks_gemm *gemm, const void *a, const void *b, void *c);
