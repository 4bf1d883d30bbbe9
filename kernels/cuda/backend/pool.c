#include "cuda/backend/pool.h"

/* Between cases the pool keeps at most this part of the card, for the sake of other processes. */
static const double KEPT_SHARE = 0.125;
static const double GIB = 1 << 30;

ks_status pool_open(Pool *pool, int device_index, cudaStream_t stream, ks_message *why)
{
    *pool = (Pool){.stream = stream};
    size_t free_bytes = 0;
    KS_TRY(cuda_status(cudaMemGetInfo(&free_bytes, &pool->device_bytes), why));
    struct cudaMemPoolProps properties = {
        .allocType = cudaMemAllocationTypePinned,
        .location = {.type = cudaMemLocationTypeDevice, .id = device_index}};
    KS_TRY(cuda_status(cudaMemPoolCreate(&pool->handle, &properties), why));
    /* Or every sync would hand free memory back, and `residency: alloc` would time the driver. */
    uint64_t never = UINT64_MAX;
    return cuda_status(
        cudaMemPoolSetAttribute(pool->handle, cudaMemPoolAttrReleaseThreshold, &never), why);
}

void pool_close(Pool *pool)
{
    if (pool->handle)
        cudaMemPoolDestroy(pool->handle);
}

static void trim(Pool *pool, size_t kept_bytes)
{
    cudaStreamSynchronize(pool->stream);
    cudaMemPoolTrimTo(pool->handle, kept_bytes);
}

static cudaError_t take(Pool *pool, size_t bytes, void **buffer)
{
    if (bytes > pool->device_bytes)
        return cudaErrorMemoryAllocation;
    return cudaMallocFromPoolAsync(buffer, bytes ? bytes : 1, pool->handle, pool->stream);
}

ks_status pool_alloc(Pool *pool, int64_t bytes, void **buffer, ks_message *why)
{
    ks_status status = cuda_status(take(pool, bytes, buffer), why);
    if (status == KS_OOM) {
        trim(pool, 0);
        size_t free_bytes = 0, total_bytes = 0;
        cudaMemGetInfo(&free_bytes, &total_bytes);
        if ((size_t)bytes > free_bytes)
            return ks_fail(why, KS_OOM, "a buffer needs %.3g GiB, and the GPU has %.3g GiB left",
                           bytes / GIB, free_bytes / GIB);
        status = cuda_status(take(pool, bytes, buffer), why);
    }
    pool->buffers_out += status == KS_OK;
    return status;
}

void pool_free(Pool *pool, void *buffer)
{
    cudaFreeAsync(buffer, pool->stream);
    if (--pool->buffers_out > 0)
        return;
    uint64_t held_bytes = 0;
    cudaMemPoolGetAttribute(pool->handle, cudaMemPoolAttrReservedMemCurrent, &held_bytes);
    if (held_bytes > KEPT_SHARE * pool->device_bytes)
        trim(pool, KEPT_SHARE * pool->device_bytes);
}
