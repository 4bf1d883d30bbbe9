/* What the small kernels share: grid-stride loops with 64-bit indices, element types, the clock. */
#pragma once

#include <algorithm>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <ksweep/plugin.h>

constexpr int BLOCK_THREADS = 256;

inline unsigned blocks_for(int64_t count)
{
    return (unsigned)std::clamp<int64_t>((count + BLOCK_THREADS - 1) / BLOCK_THREADS, 1, 8192);
}

__device__ inline int64_t first_index()
{
    return (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
}

__device__ inline int64_t grid_threads()
{
    return (int64_t)gridDim.x * blockDim.x;
}

/* Ticks every 32 ns from Hopper on, and every microsecond before; events read the same clock. */
__device__ inline uint64_t clock_ns()
{
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

/* Calls `launch` with a value of the type that stores `dtype`. */
template <typename Launch> void with_type(ks_dtype dtype, Launch launch)
{
    switch (dtype) {
    case KS_F64:
        launch(double());
        break;
    case KS_F32:
    case KS_TF32:
        launch(float());
        break;
    case KS_F16:
        launch(__half());
        break;
    case KS_BF16:
        launch(__nv_bfloat16());
        break;
    case KS_FP8:
        launch(__nv_fp8_e4m3());
        break;
    case KS_INT8:
        launch(int8_t());
        break;
    default: /* only the backend's own kernels meet the types after KS_INT32 */
        launch(int32_t());
        break;
    }
}

/* The same, and gives the launch's outcome. */
template <typename Launch> cudaError_t launch_typed(ks_dtype dtype, Launch launch)
{
    with_type(dtype, launch);
    return cudaGetLastError();
}

/* The type in which to compute with a T. */
template <typename T> using Wide = std::conditional_t<(sizeof(T) < 4), float, T>;
