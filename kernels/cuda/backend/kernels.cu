#include "cuda/backend/kernels.h"

#include "cuda/common/launch.cuh"

template <typename T> static __global__ void fill(ks_operand operand, T *values)
{
    for (int64_t i = first_index(); i < operand.count; i += grid_threads())
        values[i] = T(Wide<T>(ks_input(&operand, i)));
}

/* Every thread of the block must call it. */
static __device__ void add_up(unsigned long long own, unsigned long long *total)
{
    for (int distance = 16; distance > 0; distance /= 2)
        own += __shfl_down_sync(~0U, own, distance);
    if (threadIdx.x % 32 == 0 && own)
        atomicAdd(total, own);
}

template <typename T> static __device__ bool is_bad(T value)
{
    if constexpr (std::is_integral_v<T>)
        return value == T(0x0101010101010101ULL * ks_poison_byte(KS_INT32));
    else
        return !isfinite(Wide<T>(value));
}

template <typename T> static __global__ void scan(const T *values, int64_t count, Totals *totals)
{
    unsigned long long found = 0;
#pragma unroll 4
    for (int64_t i = first_index(); i < count; i += grid_threads())
        found += is_bad(values[i]);
    add_up(found, &totals->sum);
}

static __global__ void digest(const ulonglong2 *pairs, int64_t bytes, Totals *totals)
{
    unsigned long long sum = 0;
    int64_t count = bytes / 16;
#pragma unroll 4
    for (int64_t i = first_index(); i < count; i += grid_threads()) {
        ulonglong2 words = pairs[i];
        sum += ks_digest_term(words.x, 2 * i) + ks_digest_term(words.y, 2 * i + 1);
    }
    int64_t last = 2 * count + first_index(); /* up to two words are left, the last maybe short */
    if (8 * last < bytes) {
        uint64_t word = 0;
        for (int i = 0; i < 8 && 8 * last + i < bytes; i++)
            word |= (uint64_t)((const unsigned char *)pairs)[8 * last + i] << 8 * i;
        sum += ks_digest_term(word, last);
    }
    add_up(sum, &totals->sum);
}

template <typename T> static __device__ uint64_t bits_of(T value)
{
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof value);
    return bits;
}

template <typename T>
static __global__ void compare(const T *values, const T *others, int64_t count, Totals *totals)
{
    unsigned long long found = 0, from_the_end = 0;
    double largest = 0;
    for (int64_t i = first_index(); i < count; i += grid_threads()) {
        T value = values[i], other = others[i];
        if (bits_of(value) == bits_of(other))
            continue;
        double apart = fabs((double)Wide<T>(value) - (double)Wide<T>(other));
        largest = fmax(largest, is_bad(value) || is_bad(other) ? INFINITY : apart);
        if (found++ == 0)
            from_the_end = count - i;
    }
    add_up(found, &totals->sum);
    if (found && from_the_end > totals->from_the_end)
        atomicMax(&totals->from_the_end, from_the_end);
    if (found && bits_of(largest) > totals->largest_bits)
        atomicMax(&totals->largest_bits, bits_of(largest));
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

template <typename Launch> static cudaError_t launch_for(ks_dtype dtype, Launch launch)
{
    if (dtype == KS_INT64)
        launch(int64_t{0});
    else if (dtype >= KS_UINT8)
        launch(uint8_t{0});
    else
        with_type(dtype, launch);
    return cudaGetLastError();
}

cudaError_t launch_fill(const ks_operand *operand, void *buffer, cudaStream_t stream)
{
    return launch_for(operand->dtype, [&](auto element) {
        using T = decltype(element);
        fill<<<blocks_for(operand->count), BLOCK_THREADS, 0, stream>>>(*operand, (T *)buffer);
    });
}

cudaError_t launch_scan(const ks_operand *operand, const void *buffer, Totals *totals,
                        cudaStream_t stream)
{
    return launch_for(operand->dtype, [&](auto element) {
        using T = decltype(element);
        scan<<<blocks_for(operand->count), BLOCK_THREADS, 0, stream>>>((const T *)buffer,
                                                                       operand->count, totals);
    });
}

/* Few blocks, since each warp ends in an atomic addition to one word. */
cudaError_t launch_digest(const void *buffer, int64_t bytes, Totals *totals, cudaStream_t stream)
{
    unsigned blocks = std::min(blocks_for(bytes / 16), 1024U);
    digest<<<blocks, BLOCK_THREADS, 0, stream>>>((const ulonglong2 *)buffer, bytes, totals);
    return cudaGetLastError();
}

cudaError_t launch_compare(const ks_operand *operand, const void *buffer, const void *other,
                           Totals *totals, cudaStream_t stream)
{
    return launch_for(operand->dtype, [&](auto element) {
        using T = decltype(element);
        compare<<<blocks_for(operand->count), BLOCK_THREADS, 0, stream>>>(
            (const T *)buffer, (const T *)other, operand->count, totals);
    });
}

cudaError_t launch_gather(const ks_operand *operand, const void *buffer, Slot *slots, int64_t count,
                          cudaStream_t stream)
{
    return launch_for(operand->dtype, [&](auto element) {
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
