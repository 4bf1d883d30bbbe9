/* batch_norm and its backward by cuDNN's older calls, which PyTorch makes too. They take both
 * layouts, f64 and any number of channels, and compile nothing. */
#include "cuda/cudnn/impls.h"
#include "cuda/cudnn/library.h"
#include "cuda/status.h"
#include "ops/layout.h"
#include "ops/norm.h"

static const cudnnBatchNormOps_t UNFUSED = CUDNN_BATCHNORM_OPS_BN;

typedef struct Plan {
    cudnnHandle_t handle;
    cudnnBatchNormMode_t mode;
    cudnnTensorDescriptor_t images, channels;
    const void *zero, *one;
    void *workspace, *reserve;
    size_t workspace_bytes, reserve_bytes;
} Plan;

/* The first operand of either op has the images' shape. */
static const ks_operand *images_of(const ks_task *task)
{
    return task->work->operands[0];
}

static ks_status supports(ks_task *task)
{
    if (images_of(task)->count > INT32_MAX)
        return ks_fail(&task->why, KS_UNSUPPORTED, "cuDNN's batch norm takes under 2^31 elements");
    return cuda_has_type(task->problem->dtype, &task->why);
}

static ks_status describe(ks_task *task, Plan *plan, bool nhwc)
{
    ks_message *why = &task->why;
    const int64_t *dims = images_of(task)->dims;
    KS_TRY(cudnn_status(cudnnCreateTensorDescriptor(&plan->images), why));
    KS_TRY(cudnn_status(cudnnCreateTensorDescriptor(&plan->channels), why));
    KS_TRY(cudnn_status(cudnnSetTensor4dDescriptor(plan->images,
                                                   nhwc ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW,
                                                   cudnn_type(task->problem->dtype), (int)dims[0],
                                                   (int)dims[1], (int)dims[2], (int)dims[3]),
                        why));
    return cudnn_status(cudnnDeriveBNTensorDescriptor(plan->channels, plan->images, plan->mode),
                        why);
}

/* The fast kernels for NHWC run only in the persistent mode. */
static ks_status begin(ks_task *task, void *stream)
{
    Plan *plan = task->state = calloc(1, sizeof *plan);
    if (!plan)
        return ks_fail(&task->why, KS_OOM, "out of host memory");
    bool nhwc = ks_int(&task->problem->params, "layout") == KS_NHWC;
    plan->mode = nhwc ? CUDNN_BATCHNORM_SPATIAL_PERSISTENT : CUDNN_BATCHNORM_SPATIAL;
    plan->zero = cudnn_factor(task->problem->dtype, 0);
    plan->one = cudnn_factor(task->problem->dtype, 1);
    snprintf(task->algorithm.text, sizeof task->algorithm.text,
             nhwc ? "spatial, persistent" : "spatial");
    KS_TRY(cudnn_handle(stream, &plan->handle, &task->why));
    KS_TRY(describe(task, plan, nhwc));
    KS_TRY(cudnn_status(
        cudnnGetBatchNormalizationTrainingExReserveSpaceSize(
            plan->handle, plan->mode, UNFUSED, NULL, plan->images, &plan->reserve_bytes),
        &task->why));
    return cudnn_workspace(task, (int64_t)plan->reserve_bytes, &plan->reserve);
}

static ks_status prepare_forward(ks_task *task, void *const *operands, void *stream)
{
    KS_TRY(begin(task, stream));
    Plan *plan = task->state;
    KS_TRY(cudnn_status(cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(
                            plan->handle, plan->mode, UNFUSED, plan->images, plan->images,
                            plan->images, plan->channels, NULL, &plan->workspace_bytes),
                        &task->why));
    return cudnn_workspace(task, (int64_t)plan->workspace_bytes, &plan->workspace);
}

static ks_status prepare_backward(ks_task *task, void *const *operands, void *stream)
{
    KS_TRY(begin(task, stream));
    Plan *plan = task->state;
    KS_TRY(cudnn_status(cudnnGetBatchNormalizationBackwardExWorkspaceSize(
                            plan->handle, plan->mode, UNFUSED, plan->images, plan->images,
                            plan->images, NULL, plan->images, plan->channels, NULL,
                            &plan->workspace_bytes),
                        &task->why));
    return cudnn_workspace(task, (int64_t)plan->workspace_bytes, &plan->workspace);
}

/* The NULLs stand for a fused sum, the running statistics and a fused activation. */
static ks_status run_forward(ks_task *task, void *const *operands, void *stream)
{
    const Plan *plan = task->state;
    cudnnStatus_t status = cudnnBatchNormalizationForwardTrainingEx(
        plan->handle, plan->mode, UNFUSED, plan->one, plan->zero, plan->images,
        operands[KS_LAYER_NORM_X], NULL, NULL, plan->images, operands[KS_LAYER_NORM_Y],
        plan->channels, operands[KS_LAYER_NORM_SCALE], operands[KS_LAYER_NORM_SHIFT], 1, NULL, NULL,
        KS_NORM_EPS, operands[KS_BATCH_NORM_MEAN], operands[KS_BATCH_NORM_RSTD], NULL,
        plan->workspace, plan->workspace_bytes, plan->reserve, plan->reserve_bytes);
    return cudnn_status(status, &task->why);
}

/* The NULLs stand for Y, a fused sum's gradient, the shift and a fused activation. */
static ks_status run_backward(ks_task *task, void *const *operands, void *stream)
{
    const Plan *plan = task->state;
    cudnnStatus_t status = cudnnBatchNormalizationBackwardEx(
        plan->handle, plan->mode, UNFUSED, plan->one, plan->zero, plan->one, plan->zero,
        plan->images, operands[KS_NORM_X], NULL, NULL, plan->images, operands[KS_NORM_DY], NULL,
        NULL, plan->images, operands[KS_NORM_DX], plan->channels, operands[KS_NORM_SCALE], NULL,
        operands[KS_NORM_DSCALE], operands[KS_NORM_DSHIFT], KS_NORM_EPS, operands[KS_NORM_MEAN],
        operands[KS_NORM_RSTD], NULL, plan->workspace, plan->workspace_bytes, plan->reserve,
        plan->reserve_bytes);
    return cudnn_status(status, &task->why);
}

static void release(ks_task *task)
{
    Plan *plan = task->state;
    if (!plan)
        return;
    if (plan->images)
        cudnnDestroyTensorDescriptor(plan->images);
    if (plan->channels)
        cudnnDestroyTensorDescriptor(plan->channels);
    free(plan);
}

const ks_impl cudnn_batch_norm = {
    CUDNN_IMPL("batch_norm"), .help = "cuDNN, as PyTorch calls it",
    .supports = supports,     .prepare = prepare_forward,
    .run = run_forward,       .release = release,
};

const ks_impl cudnn_batch_norm_backward = {
    CUDNN_IMPL("batch_norm_backward"),
    .help = "cuDNN, as PyTorch calls it",
    .supports = supports,
    .prepare = prepare_backward,
    .run = run_backward,
    .release = release,
};
