/* cuBLAS is column-major, so it is asked for C' = op(B)' op(A)': B is its first operand. */
#include "cuda/cublas/gemm.h"

#include <cublasLt.h>

#include "cuda/common/autotune.h"

enum { WORKSPACE_BYTES = 32 << 20 }; /* what NVIDIA advises from Hopper on */

struct Gemm {
    cublasLtMatmulDesc_t product;
    cublasLtMatrixLayout_t a, b, c;
    cublasLtMatmulPreference_t preference;
    cublasLtMatmulHeuristicResult_t candidates[MAX_CANDIDATES];
    int chosen;
    void *workspace;
    const void *one; /* of the type that scales */
    GemmBuffers race_buffers;
};

const ks_param gemm_options[] = {
    {.name = "candidates",
     .help = "how many of cuBLASLt's suggestions are timed, to use the fastest",
     .type = KS_INT,
     .fallback.integer = 1,
     .min = 1,
     .max = MAX_CANDIDATES},
    {.name = "fast_accum",
     .help = "lets fp8 sums stay in the tensor cores' own, shorter accumulators",
     .type = KS_BOOL},
    {0},
};

/* Each has room for an imaginary part. ZERO's bytes are zero in every type. */
static const _Alignas(16) double ONE_F64[2] = {1}, ZERO[2] = {0};
static const _Alignas(8) float ONE_F32[2] = {1};
static const int32_t ONE_INT32 = 1;

static const struct {
    cudaDataType_t storage, scale;
    cublasComputeType_t compute;
    const void *one;
} TYPES[] = {
    [KS_F64] = {CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F, ONE_F64},
    [KS_F32] = {CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F, ONE_F32},
    [KS_TF32] = {CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32, ONE_F32},
    [KS_F16] = {CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F, ONE_F32},
    [KS_BF16] = {CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F, ONE_F32},
    [KS_FP8] = {CUDA_R_8F_E4M3, CUDA_R_32F, CUBLAS_COMPUTE_32F, ONE_F32},
    [KS_INT8] = {CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I, &ONE_INT32},
    [KS_INT32] = {CUDA_R_32I},
};

static cublasLtHandle_t handle; /* lasts as long as the process */

static ks_status check(cublasStatus_t status, ks_message *why)
{
    if (status == CUBLAS_STATUS_SUCCESS)
        return KS_OK;
    ks_status outcome = status == CUBLAS_STATUS_NOT_SUPPORTED  ? KS_UNSUPPORTED
                        : status == CUBLAS_STATUS_ALLOC_FAILED ? KS_OOM
                                                               : KS_ERROR;
    return ks_fail(why, outcome, "cuBLAS: %s", cublasLtGetStatusString(status));
}

static ks_dtype output_dtype(const ks_task *task)
{
    return task->work->operands[task->work->operand_count - 1]->dtype;
}

ks_status gemm_supports(ks_task *task)
{
    if (ks_int(&task->options, "fast_accum") && task->problem->dtype != KS_FP8)
        return ks_fail(&task->why, KS_UNSUPPORTED, "fast_accum is for fp8 only");
    return cuda_has_type(task->problem->dtype, &task->why);
}

static cudaDataType_t type_of(cudaDataType_t part, const GemmShape *shape)
{
    return !shape->is_complex ? part : part == CUDA_R_64F ? CUDA_C_64F : CUDA_C_32F;
}

static ks_status lay_out(cublasLtMatrixLayout_t *layout, ks_dtype dtype, Matrix matrix,
                         int64_t rows, int64_t columns, const GemmShape *shape, ks_message *why)
{
    int32_t batch = (int32_t)shape->batch;
    int64_t fast = matrix.transposed ? rows : columns, slow = matrix.transposed ? columns : rows;
    KS_TRY(check(cublasLtMatrixLayoutCreate(layout, type_of(TYPES[dtype].storage, shape), fast,
                                            slow, matrix.row_stride),
                 why));
    if (batch == 1)
        return KS_OK;
    KS_TRY(check(cublasLtMatrixLayoutSetAttribute(*layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
                                                  &batch, sizeof batch),
                 why));
    return check(cublasLtMatrixLayoutSetAttribute(*layout,
                                                  CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                                                  &matrix.batch_stride, sizeof matrix.batch_stride),
                 why);
}

static ks_status set(Gemm *gemm, cublasLtMatmulDescAttributes_t attribute, const void *value,
                     size_t bytes, ks_message *why)
{
    return check(cublasLtMatmulDescSetAttribute(gemm->product, attribute, value, bytes), why);
}

static ks_status set_bias(Gemm *gemm, const void *bias, ks_message *why)
{
    return bias ? set(gemm, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias, sizeof bias, why) : KS_OK;
}

static ks_status describe_product(Gemm *gemm, ks_task *task, const GemmShape *shape)
{
    ks_message *why = &task->why;
    ks_dtype dtype = task->problem->dtype;
    KS_TRY(lay_out(&gemm->a, dtype, shape->a, shape->m, shape->k, shape, why));
    KS_TRY(lay_out(&gemm->b, dtype, shape->b, shape->k, shape->n, shape, why));
    KS_TRY(lay_out(&gemm->c, output_dtype(task), shape->c, shape->m, shape->n, shape, why));

    int32_t first = shape->b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    int32_t second = shape->a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    uint32_t epilogue = shape->bias_relu ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_DEFAULT;
    int8_t fast_accum = ks_int(&task->options, "fast_accum");
    KS_TRY(check(cublasLtMatmulDescCreate(&gemm->product, TYPES[dtype].compute,
                                          type_of(TYPES[dtype].scale, shape)),
                 why));
    KS_TRY(set(gemm, CUBLASLT_MATMUL_DESC_TRANSA, &first, sizeof first, why));
    KS_TRY(set(gemm, CUBLASLT_MATMUL_DESC_TRANSB, &second, sizeof second, why));
    KS_TRY(set(gemm, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, sizeof epilogue, why));
    return set(gemm, CUBLASLT_MATMUL_DESC_FAST_ACCUM, &fast_accum, sizeof fast_accum, why);
}

static ks_status prefer(Gemm *gemm, cublasLtMatmulPreferenceAttributes_t attribute,
                        const void *value, size_t bytes, ks_message *why)
{
    return check(cublasLtMatmulPreferenceSetAttribute(gemm->preference, attribute, value, bytes),
                 why);
}

static ks_status describe_limits(Gemm *gemm, ks_task *task, const GemmShape *shape)
{
    ks_message *why = &task->why;
    uint64_t workspace_bytes = WORKSPACE_BYTES;
    /* Split products must not add up their parts in a 16-bit output. */
    uint32_t reductions = ks_dtype_bytes(output_dtype(task)) < 4
                              ? CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE
                              : CUBLASLT_REDUCTION_SCHEME_MASK;
    KS_TRY(check(cublasLtMatmulPreferenceCreate(&gemm->preference), why));
    KS_TRY(prefer(gemm, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace_bytes,
                  sizeof workspace_bytes, why));
    KS_TRY(prefer(gemm, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &reductions, sizeof reductions,
                  why));
    for (int which = CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES;
         which <= CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES; which++)
        KS_TRY(prefer(gemm, which, &shape->alignment_bytes, sizeof shape->alignment_bytes, why));
    return KS_OK;
}

static ks_status explain_refusal(ks_task *task, const GemmShape *shape)
{
    ks_dtype dtype = task->problem->dtype;
    const char *hint = "";
    if (shape->bias_relu)
        hint = " with a fused bias and ReLU";
    else if (ks_dtype_bytes(dtype) == 1 && (shape->a.transposed || !shape->b.transposed))
        hint = "; its 8-bit kernels want trans_a=false trans_b=true";
    else if (ks_dtype_bytes(dtype) == 1)
        hint = "; its 8-bit kernels want n and k to be multiples of 16";
    return ks_fail(&task->why, KS_UNSUPPORTED, "cuBLASLt has no %s kernel for this shape%s",
                   ks_dtype_name(dtype), hint);
}

static ks_status suggest(Gemm *gemm, ks_task *task, const GemmShape *shape, int *count)
{
    cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
        handle, gemm->product, gemm->b, gemm->a, gemm->c, gemm->c, gemm->preference,
        (int)ks_int(&task->options, "candidates"), gemm->candidates, count);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED || (status == CUBLAS_STATUS_SUCCESS && *count == 0))
        return explain_refusal(task, shape);
    return check(status, &task->why);
}

static uint32_t setting(const cublasLtMatmulAlgo_t *algo, cublasLtMatmulAlgoConfigAttributes_t name)
{
    uint32_t value = 0;
    cublasLtMatmulAlgoConfigGetAttribute(algo, name, &value, sizeof value, NULL);
    return value;
}

static void name_choice(const Gemm *gemm, ks_message *name)
{
    const cublasLtMatmulAlgo_t *algo = &gemm->candidates[gemm->chosen].algo;
    uint64_t flags = 0;
    size_t written = 0;
    cublasLtMatmulAlgoCapGetAttribute(algo, CUBLASLT_ALGO_CAP_NUMERICAL_IMPL_FLAGS, &flags,
                                      sizeof flags, &written);
    int used = snprintf(
        name->text, sizeof name->text, "algo=%u tile=%u stages=%u custom=%u split_k=%d, %s",
        setting(algo, CUBLASLT_ALGO_CONFIG_ID), setting(algo, CUBLASLT_ALGO_CONFIG_TILE_ID),
        setting(algo, CUBLASLT_ALGO_CONFIG_STAGES_ID),
        setting(algo, CUBLASLT_ALGO_CONFIG_CUSTOM_OPTION),
        (int)setting(algo, CUBLASLT_ALGO_CONFIG_SPLITK_NUM),
        flags & CUBLASLT_NUMERICAL_IMPL_FLAGS_TENSOR_OP_MASK ? "tensor cores" : "FMA");
    if (gemm->chosen > 0) /* two suggestions may differ only in what is not named above */
        snprintf(name->text + used, sizeof name->text - used, ", suggestion %d", gemm->chosen);
}

static ks_status run_candidate(ks_task *task, void *context, int index, cudaStream_t stream)
{
    Gemm *gemm = context;
    gemm->chosen = index;
    return gemm_run(gemm, gemm->race_buffers, stream, &task->why);
}

ks_status gemm_prepare(Gemm **made, ks_task *task, const GemmShape *shape, GemmBuffers buffers,
                       cudaStream_t stream)
{
    if (shape->m > INT32_MAX || shape->n > INT32_MAX || shape->k > INT32_MAX ||
        shape->batch > INT32_MAX)
        return ks_fail(&task->why, KS_UNSUPPORTED, "cuBLASLt takes dimensions below 2^31");
    if (!handle)
        KS_TRY(check(cublasLtCreate(&handle), &task->why));
    Gemm *gemm = *made = calloc(1, sizeof *gemm);
    if (!gemm || !(gemm->workspace = task->scratch(task, WORKSPACE_BYTES)))
        return ks_fail(&task->why, KS_OOM, "no memory is left for cuBLAS's workspace");
    gemm->one = TYPES[task->problem->dtype].one;
    gemm->race_buffers = buffers;

    int count = 0;
    KS_TRY(describe_product(gemm, task, shape));
    KS_TRY(describe_limits(gemm, task, shape));
    KS_TRY(set_bias(gemm, buffers.bias, &task->why));
    KS_TRY(suggest(gemm, task, shape, &count));
    KS_TRY(autotune(task, run_candidate, gemm, count, stream, &gemm->chosen));
    name_choice(gemm, &task->algorithm);
    return KS_OK;
}

ks_status gemm_run(Gemm *gemm, GemmBuffers buffers, cudaStream_t stream, ks_message *why)
{
    KS_TRY(set_bias(gemm, buffers.bias, why));
    return check(cublasLtMatmul(handle, gemm->product, gemm->one, buffers.b, gemm->b, buffers.a,
                                gemm->a, ZERO, buffers.c, gemm->c, buffers.c, gemm->c,
                                &gemm->candidates[gemm->chosen].algo, gemm->workspace,
                                WORKSPACE_BYTES, stream),
                 why);
}

void gemm_free(Gemm *gemm)
{
    if (!gemm)
        return;
    cublasLtMatmulPreferenceDestroy(gemm->preference);
    cublasLtMatmulDescDestroy(gemm->product);
    cublasLtMatrixLayoutDestroy(gemm->a);
    cublasLtMatrixLayoutDestroy(gemm->b);
    cublasLtMatrixLayoutDestroy(gemm->c);
    free(gemm);
}

const char *gemm_library(void)
{
    static char text[32];
    size_t version = cublasLtGetVersion();
    snprintf(text, sizeof text, "cuBLASLt %zu.%zu.%zu", version / 10000, version / 100 % 100,
             version % 100);
    return text;
}
