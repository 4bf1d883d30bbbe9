#include "cpu/blas/gemm.h"

#include "cpu/symbol_origin.h"

const void *const ks_complex_one[] = {(const float[]){1, 0}, (const double[]){1, 0}};
const void *const ks_complex_zero[] = {(const float[]){0, 0}, (const double[]){0, 0}};

ks_gemm ks_gemm_of(ks_dtype dtype, const ks_matmul_shape *s)
{
    return (ks_gemm){dtype, s->trans_a, s->trans_b, s->m, s->n,
                     s->k,  s->lda,     s->ldb,     s->n, s->is_complex};
}

const char *ks_gemm_routine(const ks_gemm *gemm)
{
    static const char *const names[2][4] = {{"sgemm", "dgemm", "cgemm", "zgemm"},
                                            {"sgemv", "dgemv", "cgemv", "zgemv"}};
    return names[gemm->m == 1 || gemm->n == 1][2 * gemm->is_complex + (gemm->dtype == KS_F64)];
}

ks_status ks_gemm_require_origin(ks_task *task, const char *library, const void *own_symbol)
{
    const void *const routines[] = {cblas_sgemm, cblas_dgemm, cblas_cgemm, cblas_zgemm,
                                    cblas_sgemv, cblas_dgemv, cblas_cgemv, cblas_zgemv};
    for (size_t i = 0; i < sizeof routines / sizeof *routines; i++)
        KS_TRY(ks_require_origin(task, library, routines[i], own_symbol));
    return KS_OK;
}

/* y = op(matrix) x, where y has `length` elements and x has k. */
static void run_gemv(const ks_gemm *g, bool transposed, int64_t length, const void *matrix,
                     int64_t ld, const void *x, int64_t x_step, void *y, int64_t y_step)
{
    CBLAS_TRANSPOSE trans = transposed ? CblasTrans : CblasNoTrans;
    int64_t rows = transposed ? g->k : length, columns = transposed ? length : g->k;
    bool wide = g->dtype == KS_F64;
    if (g->is_complex)
        (wide ? cblas_zgemv : cblas_cgemv)(CblasRowMajor, trans, rows, columns,
                                           ks_complex_one[wide], matrix, ld, x, x_step,
                                           ks_complex_zero[wide], y, y_step);
    else if (!wide)
        cblas_sgemv(CblasRowMajor, trans, rows, columns, 1, matrix, ld, x, x_step, 0, y, y_step);
    else
        cblas_dgemv(CblasRowMajor, trans, rows, columns, 1, matrix, ld, x, x_step, 0, y, y_step);
}

void ks_gemm_run(const ks_gemm *g, const void *a, const void *b, void *c)
{
    CBLAS_TRANSPOSE trans_a = g->trans_a ? CblasTrans : CblasNoTrans;
    CBLAS_TRANSPOSE trans_b = g->trans_b ? CblasTrans : CblasNoTrans;
    bool wide = g->dtype == KS_F64;
    if (g->m == 1)
        run_gemv(g, !g->trans_b, g->n, b, g->ldb, a, g->trans_a ? g->lda : 1, c, 1);
    else if (g->n == 1)
        run_gemv(g, g->trans_a, g->m, a, g->lda, b, g->trans_b ? 1 : g->ldb, c, g->ldc);
    else if (g->is_complex)
        (wide ? cblas_zgemm : cblas_cgemm)(CblasRowMajor, trans_a, trans_b, g->m, g->n, g->k,
                                           ks_complex_one[wide], a, g->lda, b, g->ldb,
                                           ks_complex_zero[wide], c, g->ldc);
    else if (!wide)
        cblas_sgemm(CblasRowMajor, trans_a, trans_b, g->m, g->n, g->k, 1, a, g->lda, b, g->ldb, 0,
                    c, g->ldc);
    else
        cblas_dgemm(CblasRowMajor, trans_a, trans_b, g->m, g->n, g->k, 1, a, g->lda, b, g->ldb, 0,
                    c, g->ldc);
}
