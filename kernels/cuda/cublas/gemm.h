/* Row-major matrix products on cuBLASLt, for every implementation of this module. */
#pragma once

#include "cuda/status.h"

typedef struct Matrix {
    bool transposed;
    int64_t row_stride, batch_stride; /* in elements, as stored */
} Matrix;

/* C (m x n) = op(A) (m x k) op(B) (k x n), `batch` times. */
typedef struct GemmShape {
    int64_t m, n, k, batch;
    Matrix a, b, c;
    uint32_t alignment_bytes; /* of every address that gemm_run() is given */
    bool bias_relu, is_complex;
} GemmShape;

typedef struct GemmBuffers {
    const void *a, *b, *bias;
    void *c;
} GemmBuffers;

typedef struct Gemm Gemm;

/* The options that gemm_prepare() reads; an implementation that calls it declares them. */
extern const ks_param gemm_options[];

ks_status gemm_supports(ks_task *task);

/* Chooses a kernel for the task's types, and names it in task->algorithm. It may run products on
 * `buffers`. Even where it fails, `*gemm` is for gemm_free(). */
ks_status gemm_prepare(Gemm **gemm, ks_task *task, const GemmShape *shape, GemmBuffers buffers,
                       cudaStream_t stream);
ks_status gemm_run(Gemm *gemm, GemmBuffers buffers, cudaStream_t stream, ks_message *why);
void gemm_free(Gemm *gemm);

const char *gemm_library(void);
