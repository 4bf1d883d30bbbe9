/* matmul, matmul_bias_relu, solve and eigh on OpenBLAS. */
#include "cpu/blas/epilogue.h"
#include "cpu/blas/lapack.h"
#include "cpu/blas/openblas_setup.h"
#include "cpu/state.h"
#include "ops/matmul_bias_relu.h"
#include "thread_pool.h"

#define GRAIN_BYTES (1 << 20) /* of a pass, to pay for waking a thread */

/* For a thread. Older releases of OpenBLAS give a small LU all of them, which slows it. */
#define LU_GRAIN_FLOPS 6e6

typedef struct product {
    ks_gemm gemm;
    int64_t batch;
} product;

typedef struct pass {
    ks_block y;
    const void *bias;
    bool relu;
} pass;

/* A linear layer has one operand more, its bias. */
static ks_matmul_shape shape_of(const ks_task *task)
{
    bool is_linear = task->work->operand_count > KS_LINEAR_Y;
    return (is_linear ? ks_matmul_bias_relu_shape_of : ks_matmul_shape_of)(task->problem);
}

static ks_status supports(ks_task *task)
{
    ks_matmul_shape shape = shape_of(task);
    ks_gemm gemm = ks_gemm_of(task->problem->dtype, &shape);
    return ks_openblas_supports(task, &gemm);
}

static ks_status prepare(ks_task *task, void *const *operands, void *stream)
{
    ks_matmul_shape shape = shape_of(task);
    product self = {ks_gemm_of(task->problem->dtype, &shape), shape.batch};
    ks_report_algorithm(task, "%s", ks_gemm_routine(&self.gemm));
    KS_TRY(ks_openblas_prepare(task, task->threads));
    return ks_keep_state(task, &self, sizeof self);
}

static ks_status run_matmul(ks_task *task, void *const *operands, void *stream)
{
    const product *self = task->state;
    const ks_gemm *g = &self->gemm;
    int64_t bytes = (1 + g->is_complex) * ks_dtype_bytes(g->dtype);
    ks_pool_take_first_core();
    for (int64_t i = 0; i < self->batch; i++)
        ks_gemm_run(g, (const char *)operands[KS_MATMUL_A] + i * g->m * g->k * bytes,
                    (const char *)operands[KS_MATMUL_B] + i * g->k * g->n * bytes,
                    (char *)operands[KS_MATMUL_C] + i * g->m * g->n * bytes);
    return KS_OK;
}

static ks_status prepare_linear(ks_task *task, void *const *operands, void *stream)
{
    ks_pool_keep(KS_IDLE_ASLEEP);
    return prepare(task, operands, stream);
}

static void pass_part(void *context, int part, int parts)
{
    const pass *p = context;
    ks_block mine = p->y;
    ks_range rows = ks_range_of_part(mine.rows, 1, part, parts);
    mine.data = (char *)mine.data + rows.first * mine.ld * ks_dtype_bytes(mine.dtype);
    mine.rows = rows.count;
    ks_add_column_bias(mine, p->bias, p->relu);
}

static void run_pass(const ks_gemm *g, void *y, const void *bias, bool relu)
{
    int parts = ks_pool_parts((double)g->m * g->n * ks_dtype_bytes(g->dtype), GRAIN_BYTES);
    ks_pool_run(parts, pass_part, &(pass){{g->dtype, y, g->m, g->n, g->ldc}, bias, relu});
}

static ks_status run_fused(ks_task *task, void *const *operands, void *stream)
{
    const product *self = task->state;
    ks_pool_take_first_core();
    ks_gemm_run(&self->gemm, operands[KS_LINEAR_X], operands[KS_LINEAR_W], operands[KS_LINEAR_Y]);
    run_pass(&self->gemm, operands[KS_LINEAR_Y], operands[KS_LINEAR_BIAS], true);
    return KS_OK;
}

static ks_status run_unfused(ks_task *task, void *const *operands, void *stream)
{
    const product *self = task->state;
    ks_pool_take_first_core();
    ks_gemm_run(&self->gemm, operands[KS_LINEAR_X], operands[KS_LINEAR_W], operands[KS_LINEAR_Y]);
    run_pass(&self->gemm, operands[KS_LINEAR_Y], operands[KS_LINEAR_BIAS], false);
    run_pass(&self->gemm, operands[KS_LINEAR_Y], NULL, true);
    return KS_OK;
}

static ks_status prepare_lapack(ks_task *task, int threads)
{
    ks_report_algorithm(task, "%s", ks_lapack_routines(task));
    KS_TRY(ks_openblas_prepare(task, threads));
    ks_report_threads(task, threads);
    return ks_lapack_prepare(task, "OpenBLAS", openblas_get_config);
}

static ks_status prepare_solve(ks_task *task, void *const *operands, void *stream)
{
    double worth = fmax(1, task->work->flop_count / LU_GRAIN_FLOPS);
    return prepare_lapack(task, (int)fmin(task->threads, worth));
}

static ks_status prepare_eigh(ks_task *task, void *const *operands, void *stream)
{
    return prepare_lapack(task, task->threads);
}

static const ks_impl matmul = {
    .name = "openblas",
    .op = "matmul",
    .backend = "cpu",
    .help = "OpenBLAS's GEMM, or its GEMV where one side is a vector",
    .supports = supports,
    .prepare = prepare,
    .run = run_matmul,
    .handles = (const char *const[]){"complex", NULL},
};

static const ks_impl fused = {
    .name = "openblas",
    .op = "matmul_bias_relu",
    .backend = "cpu",
    .help = "OpenBLAS's GEMM, then bias and ReLU in one pass",
    .supports = supports,
    .prepare = prepare_linear,
    .run = run_fused,
    .release = ks_pool_release,
};

static const ks_impl unfused = {
    .name = "openblas_unfused",
    .op = "matmul_bias_relu",
    .backend = "cpu",
    .help = "OpenBLAS's GEMM, a pass for the bias and a pass for the ReLU",
    .supports = supports,
    .prepare = prepare_linear,
    .run = run_unfused,
    .release = ks_pool_release,
};

static const ks_impl solve = {
    .name = "openblas",
    .op = "solve",
    .backend = "cpu",
    .help = "OpenBLAS's GETRF and GETRS",
    .supports = ks_lapack_supports,
    .prepare = prepare_solve,
    .run = ks_lapack_solve,
};

static const ks_impl eigh = {
    .name = "openblas",
    .op = "eigh",
    .backend = "cpu",
    .help = "OpenBLAS's SYEVD or HEEVD, by divide and conquer",
    .supports = ks_lapack_supports,
    .prepare = prepare_eigh,
    .run = ks_lapack_eigh,
};

static const ks_impl *const impls[] = {&matmul, &fused, &unfused, &solve, &eigh, NULL};

KS_MODULE(.impls = impls, .library = ks_openblas_library);
