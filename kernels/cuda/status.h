/* The CUDA runtime's errors as ksweep's outcomes. */
#pragma once

#include <cuda_runtime_api.h>
#include <ksweep/plugin.h>

/* Also clears the runtime's last error, so that a later launch is not blamed for this one. */
static inline ks_status cuda_status(cudaError_t error, ks_message *why)
{
    if (error == cudaSuccess)
        return KS_OK;
    cudaGetLastError();
    return ks_fail(why, error == cudaErrorMemoryAllocation ? KS_OOM : KS_ERROR, "CUDA: %s",
                   cudaGetErrorString(error));
}

/* Of the current device: 90 for compute capability 9.0. */
static inline int cuda_capability(void)
{
    int device = 0, major = 0, minor = 0;
    cudaGetDevice(&device);
    cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device);
    cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device);
    return 10 * major + minor;
}

/* Refuses a type that the card has no arithmetic for, which a library would quietly replace. */
static inline ks_status cuda_has_type(ks_dtype dtype, ks_message *why)
{
    int needed = dtype == KS_FP8 ? 89 : dtype == KS_TF32 || dtype == KS_BF16 ? 80 : 0;
    if (cuda_capability() >= needed)
        return KS_OK;
    return ks_fail(why, KS_UNSUPPORTED, "%s needs a GPU of compute capability %d.%d or later",
                   ks_dtype_name(dtype), needed / 10, needed % 10);
}

/* Refuses a MIG instance, which the driver names as in "NVIDIA H100 80GB HBM3 MIG 1g.10gb". */
static inline ks_status cuda_require_whole_gpu(const char *user, ks_message *why)
{
    int device = 0;
    struct cudaDeviceProp properties;
    KS_TRY(cuda_status(cudaGetDevice(&device), why));
    KS_TRY(cuda_status(cudaGetDeviceProperties(&properties, device), why));
    if (!strstr(properties.name, " MIG "))
        return KS_OK;
    return ks_fail(why, KS_UNSUPPORTED, "%s needs whole GPUs, and this is a MIG instance", user);
}
