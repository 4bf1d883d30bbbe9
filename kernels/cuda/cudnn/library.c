#include "cuda/cudnn/library.h"

ks_status cudnn_handle(void *stream, cudnnHandle_t *handle, ks_message *why)
{
    static cudnnHandle_t kept;
    if (!kept)
        KS_TRY(cudnn_status(cudnnCreate(&kept), why));
    *handle = kept;
    return cudnn_status(cudnnSetStream(kept, stream), why);
}

cudnnDataType_t cudnn_type(ks_dtype dtype)
{
    static const cudnnDataType_t types[KS_INT32 + 1] = {
        [KS_F64] = CUDNN_DATA_DOUBLE, [KS_F32] = CUDNN_DATA_FLOAT,     [KS_TF32] = CUDNN_DATA_FLOAT,
        [KS_F16] = CUDNN_DATA_HALF,   [KS_BF16] = CUDNN_DATA_BFLOAT16,
    };
    return types[dtype];
}

const void *cudnn_factor(ks_dtype dtype, int value)
{
    static const double doubles[] = {0, 1};
    static const float floats[] = {0, 1};
    return dtype == KS_F64 ? (const void *)&doubles[value] : &floats[value];
}

ks_status cudnn_status(cudnnStatus_t status, ks_message *why)
{
    if (status == CUDNN_STATUS_SUCCESS)
        return KS_OK;
    ks_status outcome = KS_ERROR;
    if (status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED ||
        status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED)
        outcome = KS_OOM;
    else if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED)
        outcome = KS_UNSUPPORTED;
    return ks_fail(why, outcome, "%s", cudnnGetErrorString(status));
}

ks_status cudnn_workspace(ks_task *task, int64_t bytes, void **workspace)
{
    *workspace = task->scratch(task, bytes > KS_ALIGNMENT ? bytes : KS_ALIGNMENT);
    if (!*workspace)
        return ks_fail(&task->why, KS_OOM, "cuDNN needs %.3g GB of workspace", 1e-9 * bytes);
    return KS_OK;
}

const char *cudnn_library(void)
{
    static char text[32];
    size_t version = cudnnGetVersion();
    snprintf(text, sizeof text, "cuDNN %zu.%zu.%zu", version / 10000, version / 100 % 100,
             version % 100);
    return text;
}
