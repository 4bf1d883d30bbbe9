/* spmv on Intel's oneMKL. It is a module of its own, since its indices have 32 bits. */
#include <mkl_spblas.h>

#include "cpu/blas/mkl_setup.h"
#include "ops/spmv.h"
#include "thread_pool.h"

#define EXPECTED_CALLS 100000 /* so many that any analysis pays */

typedef struct product {
    ks_dtype dtype;
    MKL_INT rows;
    const void *values; /* that `matrix` was made from */
    sparse_matrix_t matrix;
} product;

static const struct matrix_descr general = {SPARSE_MATRIX_TYPE_GENERAL};

static ks_status check(ks_task *task, sparse_status_t status)
{
    if (status == SPARSE_STATUS_SUCCESS)
        return KS_OK;
    return ks_fail(&task->why, status == SPARSE_STATUS_ALLOC_FAILED ? KS_OOM : KS_ERROR,
                   "MKL's sparse BLAS gave status %d", (int)status);
}

static sparse_status_t create(const product *p, void *const *operands, sparse_matrix_t *matrix)
{
    MKL_INT *starts = operands[KS_SPMV_STARTS], *columns = operands[KS_SPMV_COLUMNS];
    if (p->dtype == KS_F32)
        return mkl_sparse_s_create_csr(matrix, SPARSE_INDEX_BASE_ZERO, p->rows, p->rows, starts,
                                       starts + 1, columns, operands[KS_SPMV_VALUES]);
    return mkl_sparse_d_create_csr(matrix, SPARSE_INDEX_BASE_ZERO, p->rows, p->rows, starts,
                                   starts + 1, columns, operands[KS_SPMV_VALUES]);
}

static sparse_status_t multiply(const product *p, sparse_matrix_t matrix, void *const *operands)
{
    void *x = operands[KS_SPMV_X], *y = operands[KS_SPMV_Y];
    if (p->dtype == KS_F32)
        return mkl_sparse_s_mv(SPARSE_OPERATION_NON_TRANSPOSE, 1, matrix, general, x, 0, y);
    return mkl_sparse_d_mv(SPARSE_OPERATION_NON_TRANSPOSE, 1, matrix, general, x, 0, y);
}

static ks_status prepare(ks_task *task, void *const *operands, void *stream)
{
    if (task->work->byte_count > (double)task->host_bytes_left)
        return ks_fail(&task->why, KS_OOM, "no memory for MKL's own copy of the matrix");
    ks_report_algorithm(task, "mkl_sparse_mv after mkl_sparse_optimize");
    KS_TRY(ks_mkl_start(task));
    product initial = {task->problem->dtype, (MKL_INT)ks_spmv_shape_of(task->problem).rows,
                       operands[KS_SPMV_VALUES]};
    KS_TRY(ks_keep_state(task, &initial, sizeof initial));
    product *self = task->state;
    KS_TRY(check(task, create(self, operands, &self->matrix)));
    KS_TRY(check(task, mkl_sparse_set_mv_hint(self->matrix, SPARSE_OPERATION_NON_TRANSPOSE, general,
                                              EXPECTED_CALLS)));
    return check(task, mkl_sparse_optimize(self->matrix));
}

/* Under cache=cold each call has a matrix of its own, and the prepared one would be warm. */
static ks_status run(ks_task *task, void *const *operands, void *stream)
{
    const product *self = task->state;
    ks_pool_take_first_core();
    if (operands[KS_SPMV_VALUES] == self->values)
        return check(task, multiply(self, self->matrix, operands));
    sparse_matrix_t matrix = NULL;
    KS_TRY(check(task, create(self, operands, &matrix)));
    sparse_status_t status = multiply(self, matrix, operands);
    mkl_sparse_destroy(matrix);
    return check(task, status);
}

static void release(ks_task *task)
{
    const product *self = task->state;
    if (self && self->matrix)
        mkl_sparse_destroy(self->matrix);
}

static const ks_impl spmv = {
    .name = "mkl",
    .op = "spmv",
    .backend = "cpu",
    .help = "MKL's sparse BLAS, on the matrix as its analysis leaves it",
    .prepare = prepare,
    .run = run,
    .release = release,
};

static const ks_impl *const impls[] = {&spmv, NULL};

KS_MODULE(.impls = impls, .library = ks_mkl_library);
