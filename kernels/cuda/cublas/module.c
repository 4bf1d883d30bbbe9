/* matmul and matmul_bias_relu on cuBLASLt. */
#include "cuda/common/pointwise.h"
#include "cuda/cublas/gemm.h"
#include "cuda/cublas/im2col.h"
#include "ops/matmul_bias_relu.h"

static GemmBuffers product_buffers(const ks_task *task, void *const *operands)
{
    return (GemmBuffers){.a = operands[KS_MATMUL_A],
                         .b = operands[KS_MATMUL_B],
                         .c = operands[task->work->operand_count - 1]};
}

static GemmBuffers fused_buffers(const ks_task *task, void *const *operands)
{
    GemmBuffers buffers = product_buffers(task, operands);
    buffers.bias = operands[KS_LINEAR_BIAS];
    return buffers;
}

static ks_status prepare(ks_task *task, ks_matmul_shape s, GemmBuffers buffers, void *stream)
{
    GemmShape shape = {s.m,
                       s.n,
                       s.k,
                       s.batch,
                       .a = {s.trans_a, s.lda, s.m * s.k},
                       .b = {s.trans_b, s.ldb, s.k * s.n},
                       .c = {false, s.n, s.m * s.n},
                       .alignment_bytes = KS_ALIGNMENT,
                       .bias_relu = buffers.bias != NULL,
                       .is_complex = s.is_complex};
    Gemm *gemm = NULL;
    ks_status status = gemm_prepare(&gemm, task, &shape, buffers, stream);
    task->state = gemm;
    return status;
}

static void release(ks_task *task)
{
    gemm_free(task->state);
}

static ks_status prepare_product(ks_task *task, void *const *operands, void *stream)
{
    return prepare(task, ks_matmul_shape_of(task->problem), product_buffers(task, operands),
                   stream);
}

static ks_status run_product(ks_task *task, void *const *operands, void *stream)
{
    return gemm_run(task->state, product_buffers(task, operands), stream, &task->why);
}

static ks_status prepare_fused(ks_task *task, void *const *operands, void *stream)
{
    return prepare(task, ks_matmul_bias_relu_shape_of(task->problem), fused_buffers(task, operands),
                   stream);
}

static ks_status run_fused(ks_task *task, void *const *operands, void *stream)
{
    return gemm_run(task->state, fused_buffers(task, operands), stream, &task->why);
}

static ks_status prepare_unfused(ks_task *task, void *const *operands, void *stream)
{
    return prepare(task, ks_matmul_bias_relu_shape_of(task->problem),
                   product_buffers(task, operands), stream);
}

static ks_status run_unfused(ks_task *task, void *const *operands, void *stream)
{
    const ks_operand *y = task->work->operands[KS_LINEAR_Y];
    int64_t n = task->work->operands[KS_LINEAR_BIAS]->count;
    KS_TRY(run_product(task, operands, stream));
    KS_TRY(cuda_status(
        launch_add_bias(y, operands[KS_LINEAR_Y], operands[KS_LINEAR_BIAS], n, 1, stream),
        &task->why));
    return cuda_status(launch_relu(y, operands[KS_LINEAR_Y], stream), &task->why);
}

static const ks_impl product = {
    .name = "cublas",
    .op = "matmul",
    .backend = "cuda",
    .help = "cuBLASLt",
    .options = gemm_options,
    .supports = gemm_supports,
    .prepare = prepare_product,
    .run = run_product,
    .release = release,
    .handles = (const char *const[]){"complex", NULL},
};

static const ks_impl fused = {
    .name = "cublas",
    .op = "matmul_bias_relu",
    .backend = "cuda",
    .help = "cuBLASLt, with the bias and ReLU in its epilogue",
    .options = gemm_options,
    .supports = gemm_supports,
    .prepare = prepare_fused,
    .run = run_fused,
    .release = release,
};

static const ks_impl unfused = {
    .name = "cublas_unfused",
    .op = "matmul_bias_relu",
    .backend = "cuda",
    .help = "three launches: cuBLASLt, the bias, the ReLU",
    .options = gemm_options,
    .supports = gemm_supports,
    .prepare = prepare_unfused,
    .run = run_unfused,
    .release = release,
};

static const ks_impl *const impls[] = {&product, &fused, &unfused, &im2col_impl, NULL};

KS_MODULE(.impls = impls, .library = gemm_library);
