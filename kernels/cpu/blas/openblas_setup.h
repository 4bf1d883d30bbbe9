#pragma once

#include "cpu/blas/gemm.h"

/* KS_UNSUPPORTED unless OpenBLAS has the type, and its integers hold every size. */
ks_status ks_openblas_supports(ks_task *task, const ks_gemm *gemm);

/* Sets its threads and kernels, and adds both to task->algorithm. */
ks_status ks_openblas_prepare(ks_task *task, int threads);

const char *ks_openblas_library(void);
