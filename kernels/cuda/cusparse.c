/* spmv on cuSPARSE. */
#include <cusparse.h>

#include "cuda/status.h"
#include "ops/spmv.h"

static const double ONE_F64 = 1, ZERO = 0; /* ZERO's bytes are zero in f32 too */
static const float ONE_F32 = 1;

/* A process has one case in hand. The handle lasts from one to the next. */
static cusparseHandle_t handle;
static struct {
    cusparseSpMatDescr_t matrix;
    cusparseDnVecDescr_t x, y;
    cudaDataType type;
    const void *one;
    void *workspace;
} product;

/* cuSPARSE's three functions for a product differ only in their last argument. */
#define PRODUCT_ARGUMENTS                                                                          \
    handle, CUSPARSE_OPERATION_NON_TRANSPOSE, product.one, product.matrix, product.x, &ZERO,       \
        product.y, product.type, CUSPARSE_SPMV_CSR_ALG1

static ks_status check(cusparseStatus_t status, ks_message *why)
{
    if (status == CUSPARSE_STATUS_SUCCESS)
        return KS_OK;
    ks_status outcome = status == CUSPARSE_STATUS_NOT_SUPPORTED  ? KS_UNSUPPORTED
                        : status == CUSPARSE_STATUS_ALLOC_FAILED ? KS_OOM
                                                                 : KS_ERROR;
    return ks_fail(why, outcome, "cuSPARSE: %s", cusparseGetErrorString(status));
}

static ks_status describe_product(ks_task *task, void *const *operands)
{
    ks_spmv_shape s = ks_spmv_shape_of(task->problem);
    ks_message *why = &task->why;
    bool is_double = task->problem->dtype == KS_F64;
    product.type = is_double ? CUDA_R_64F : CUDA_R_32F;
    product.one = is_double ? (const void *)&ONE_F64 : &ONE_F32;
    KS_TRY(check(cusparseCreateDnVec(&product.x, s.rows, operands[KS_SPMV_X], product.type), why));
    KS_TRY(check(cusparseCreateDnVec(&product.y, s.rows, operands[KS_SPMV_Y], product.type), why));
    return check(cusparseCreateCsr(&product.matrix, s.rows, s.rows, s.entries,
                                   operands[KS_SPMV_STARTS], operands[KS_SPMV_COLUMNS],
                                   operands[KS_SPMV_VALUES], CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                                   CUSPARSE_INDEX_BASE_ZERO, product.type),
                 why);
}

static ks_status prepare(ks_task *task, void *const *operands, void *stream)
{
    ks_message *why = &task->why;
    size_t workspace_bytes = 0;
    KS_TRY(handle ? KS_OK : check(cusparseCreate(&handle), why));
    KS_TRY(check(cusparseSetStream(handle, stream), why));
    KS_TRY(describe_product(task, operands));
    KS_TRY(check(cusparseSpMV_bufferSize(PRODUCT_ARGUMENTS, &workspace_bytes), why));
    product.workspace = task->scratch(task, (int64_t)workspace_bytes + 1);
    if (!product.workspace)
        return ks_fail(why, KS_OOM, "no memory is left for cuSPARSE's workspace");
#if CUSPARSE_VERSION >= 12300 /* of CUDA 12.4 */
    snprintf(task->algorithm.text, sizeof task->algorithm.text, "CSR_ALG1, preprocessed");
    return check(cusparseSpMV_preprocess(PRODUCT_ARGUMENTS, product.workspace), why);
#else
    snprintf(task->algorithm.text, sizeof task->algorithm.text, "CSR_ALG1");
    return KS_OK;
#endif
}

static ks_status run(ks_task *task, void *const *operands, void *stream)
{
    ks_message *why = &task->why;
    KS_TRY(check(cusparseCsrSetPointers(product.matrix, operands[KS_SPMV_STARTS],
                                        operands[KS_SPMV_COLUMNS], operands[KS_SPMV_VALUES]),
                 why));
    KS_TRY(check(cusparseDnVecSetValues(product.x, operands[KS_SPMV_X]), why));
    KS_TRY(check(cusparseDnVecSetValues(product.y, operands[KS_SPMV_Y]), why));
    return check(cusparseSpMV(PRODUCT_ARGUMENTS, product.workspace), why);
}

static void release(ks_task *task)
{
    if (product.matrix)
        cusparseDestroySpMat(product.matrix);
    if (product.x)
        cusparseDestroyDnVec(product.x);
    if (product.y)
        cusparseDestroyDnVec(product.y);
    memset(&product, 0, sizeof product);
}

static const char *library(void)
{
    static char text[48];
    int version = 0;
    cusparseGetVersion(handle, &version);
    snprintf(text, sizeof text, "cuSPARSE %d.%d.%d", version / 1000, version / 100 % 10,
             version % 100);
    return text;
}

static const ks_impl spmv = {
    .name = "cusparse",
    .op = "spmv",
    .backend = "cuda",
    .help = "NVIDIA's sparse library",
    .prepare = prepare,
    .run = run,
    .release = release,
};

static const ks_impl *const impls[] = {&spmv, NULL};

KS_MODULE(.impls = impls, .library = library);
