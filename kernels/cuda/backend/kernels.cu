#include "cuda/backend/kernels.h"

#include "cuda/common/launch.cuh"

template <typename T> static __global__ void fill(ks_operand operand, T *values)
{
    for (int64_t i = first_index(); i < operand.count; i += grid_threads())
        values[i] = T(Wide<T>(ks_input(&operand, i)));
}

template <typename T> static __device__ bool is_bad(T value)
{
    if constexpr (std::is_integral_v<T>)
        return value == T(0x01010101U * ks_poison_byte(KS_INT32));
    else
        return !isfinite(Wide<T>(value));
}

template <typename T>
static __global__ void scan(const T *values, int64_t count, unsigned long long *bad_count)
{
    unsigned long long found = 0;
#pragma unroll 4
    for (int64_t i = first_index(); i < count; i += grid_threads())
        found += is_bad(values[i]);
    if (found)
        atomicAdd(bad_count, found);
}

template <typename T> static __global__ void gather(const T *values, Slot *slots, int64_t count)
{
    for (int64_t i = first_index(); i < count; i += grid_threads())
        slots[i].value = Wide<T>(values[slots[i].index]);
}

/* The store never happens, but the compiler must keep the loads for it. */
static __global__ void read_all(uint4 *zeros, int64_t count)
{
    unsigned seen = 0;
    for (int64_t i = first_index(); i < count; i += grid_threads()) {
        uint4 words = __ldcg(zeros + i);
        seen |= words.x | words.y | words.z | words.w;
    }
    if (seen)
        zeros->x = seen;
}

static __global__ void nothing()
{
}

static __global__ void spin(uint64_t duration_ns)
{
    uint64_t started_ns = clock_ns();
    while (clock_ns() - started_ns < duration_ns) {
    }
}

cudaError_t launch_fill(const ks_operand *operand, void *buffer, cudaStream_t stream)
{
    return launch_typed(operand->dtype, [&](auto element) {
        using T = decltype(element);
        fill<<<blocks_for(operand->count), BLOCK_THREADS, 0, stream>>>(*operand, (T *)buffer);
    });
}

cudaError_t launch_scan(const ks_operand *operand, const void *buffer, int64_t *bad_count,
                        cudaStream_t stream)
{
    return launch_typed(operand->dtype, [&](auto element) {
        using T = decltype(element);
        scan<<<blocks_for(operand->count), BLOCK_THREADS, 0, stream>>>(
            (const T *)buffer, operand->count, (unsigned long long *)bad_count);
    });
}

cudaError_t launch_gather(const ks_operand *operand, const void *buffer, Slot *slots, int64_t count,
                          cudaStream_t stream)
{
    return launch_typed(operand->dtype, [&](auto element) {
        using T = decltype(element);
        gather<<<blocks_for(count), BLOCK_THREADS, 0, stream>>>((const T *)buffer, slots, count);
    });
}

cudaError_t launch_read(void *zeros, int64_t bytes, cudaStream_t stream)
{
    int64_t count = bytes / sizeof(uint4);
    read_all<<<blocks_for(count), BLOCK_THREADS, 0, stream>>>((uint4 *)zeros, count);
    return cudaGetLastError();
}

cudaError_t launch_spin(int64_t duration_ns, cudaStream_t stream)
{
    if (duration_ns == 0)
        nothing<<<1, 1, 0, stream>>>();
    else
        spin<<<1, 1, 0, stream>>>(duration_ns);
    return cudaGetLastError();
}
