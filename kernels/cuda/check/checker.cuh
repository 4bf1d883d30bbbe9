/* What the checkers share: their memory, three ways to loop, and the tally of each output. */
#pragma once

#include "cuda/check/check.h"
#include "cuda/common/launch.cuh"
#include "integers.h"

constexpr int WARP = 32;

/* An output's ks_comparison, in a form that atomic operations can build. Starts zeroed. */
struct Tally {
    unsigned long long worst; /* see Comparer::rank_of(), and the index below it */
    unsigned long long bad_count;
    unsigned long long from_the_end[KS_MAX_AXES], last[KS_MAX_AXES];
};

constexpr int INDEX_BITS = 40, DROPPED_ERROR_BITS = 8;

/* An operand's scalars, for a kernel to read. */
struct Scalars {
    const void *buffer;
    ks_dtype dtype;

    __device__ double operator[](int64_t index) const
    {
        return ks_load(dtype, buffer, index);
    }
};

struct Expected {
    int64_t index; /* in the output; negative for none */
    double value;
};

struct Comparer {
    Scalars got;
    ks_comparison limits;
    int axes;
    int64_t dims[KS_MAX_AXES], strides[KS_MAX_AXES];
    Tally *tally;

    /* Sorts as the error does. Its top bit says "bad", which the error's leading bits may not. */
    __device__ unsigned long long rank_of(double error) const
    {
        unsigned is_bad = error > limits.allowed_error;
        return (is_bad << 31 | __float_as_uint(error > 0 ? (float)error : 0.0f)) >>
               DROPPED_ERROR_BITS;
    }

    __device__ static void raise(unsigned long long *most, unsigned long long value)
    {
        if (value > __ldcg(most))
            atomicMax(most, value);
    }

    __device__ void widen_extent(int64_t index) const
    {
#pragma unroll
        for (int axis = 0; axis < KS_MAX_AXES; axis++) {
            if (axis < axes) {
                int64_t at = index / strides[axis] % dims[axis];
                raise(&tally->from_the_end[axis], dims[axis] - at);
                raise(&tally->last[axis], at);
            }
        }
    }
};

template <typename F> __global__ void compare_kernel(Comparer comparer, int64_t count, F expect)
{
    unsigned long long worst = 0, bad_count = 0;
    for (int64_t i = first_index(); i < count; i += grid_threads()) {
        Expected expected = expect(i);
        if (expected.index < 0)
            continue;
        double error = ks_error(&comparer.limits, comparer.got[expected.index], expected.value);
        worst = max(worst, comparer.rank_of(error) << INDEX_BITS | expected.index);
        if (error > comparer.limits.allowed_error) {
            bad_count++;
            comparer.widen_extent(expected.index);
        }
    }
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        worst = max(worst, __shfl_xor_sync(~0U, worst, distance));
    if (threadIdx.x % WARP == 0)
        Comparer::raise(&comparer.tally->worst, worst);
    if (bad_count)
        atomicAdd(&comparer.tally->bad_count, bad_count);
}

template <typename F> __global__ void thread_kernel(int64_t count, F work)
{
    for (int64_t i = first_index(); i < count; i += grid_threads())
        work(i);
}

template <typename F> __global__ void warp_kernel(int64_t count, F work)
{
    for (int64_t i = first_index() / WARP; i < count; i += grid_threads() / WARP)
        work(i, (int)threadIdx.x % WARP);
}

/* Over each run of `lanes` threads in a warp, all of which must call it. */
template <typename Real> __device__ Real sum_of_lanes(Real own, int lanes = WARP)
{
    for (int distance = lanes / 2; distance > 0; distance /= 2)
        own += __shfl_xor_sync(~0U, own, distance);
    return own;
}

/* One call of check_outputs(). Its launches leave their errors for the next wait to report. */
struct Checker {
    ks_check *check;
    cudaStream_t stream;
    Pool *pool;
    char *unused; /* the rest of the workspace */
    int64_t unused_bytes;
    void *pooled = nullptr;
    Tally *tallies = nullptr; /* indexed like the operands */

    const ks_operand &operand(int index) const
    {
        return *check->work->operands[index];
    }

    Scalars scalars(int index) const
    {
        return {check->operands[index], operand(index).dtype};
    }

    /* Whether f32 is more precise than the problem's own arithmetic. Many GPUs are slow in f64. */
    bool is_narrow() const
    {
        ks_dtype dtype = check->problem->dtype;
        return dtype != KS_F64 && dtype != KS_F32 && dtype != KS_INT8;
    }

    /* How many T fit in each of `parts` more buffers. */
    template <typename T> int64_t room(int parts) const
    {
        return (unused_bytes / parts - KS_ALIGNMENT) / (int64_t)sizeof(T);
    }

    /* Makes room<T>(parts) at least `count`. Call it once at most. */
    template <typename T> ks_status reserve(int parts, int64_t count)
    {
        if (room<T>(parts) >= count)
            return KS_OK;
        unused_bytes = parts * (count * (int64_t)sizeof(T) + KS_ALIGNMENT);
        KS_TRY(pool_alloc(pool, unused_bytes, &pooled, &check->why));
        unused = (char *)pooled;
        return KS_OK;
    }

    template <typename T> T *take(int64_t count)
    {
        int64_t bytes = ks_divide_up(count * sizeof(T), KS_ALIGNMENT) * KS_ALIGNMENT;
        unused += bytes;
        unused_bytes -= bytes;
        return (T *)(unused - bytes);
    }

    template <typename T> void clear(T *values, int64_t count) const
    {
        cudaMemsetAsync(values, 0, count * sizeof(T), stream);
    }

    template <typename T> ks_status fetch(T *to, const T *from, int64_t count) const
    {
        cudaMemcpyAsync(to, from, count * sizeof(T), cudaMemcpyDeviceToHost, stream);
        KS_TRY(cuda_status(cudaStreamSynchronize(stream), &check->why));
        return cuda_status(cudaGetLastError(), &check->why);
    }

    /* Calls work(i) in a thread. */
    template <typename F> void for_each(int64_t count, F work) const
    {
        thread_kernel<<<blocks_for(count), BLOCK_THREADS, 0, stream>>>(count, work);
    }

    /* Calls work(i, lane) in each thread of a warp. */
    template <typename F> void for_each_by_warp(int64_t count, F work) const
    {
        warp_kernel<<<blocks_for(count * WARP), BLOCK_THREADS, 0, stream>>>(count, work);
    }

    /* Holds an output to expect(i). No scalar may come twice. */
    template <typename F> void compare(int output, int64_t count, F expect) const
    {
        const ks_operand &shape = operand(output);
        Comparer comparer = {scalars(output), check->comparisons[output], shape.axes};
        memcpy(comparer.dims, shape.dims, sizeof shape.dims);
        memcpy(comparer.strides, shape.strides, sizeof shape.strides);
        comparer.tally = tallies + output;
        compare_kernel<<<std::min(blocks_for(count), 2048U), BLOCK_THREADS, 0, stream>>>(
            comparer, count, expect);
    }
};

ks_status check_matmul(Checker &checker);
ks_status check_matmul_bias_relu(Checker &checker);
ks_status check_conv2d(Checker &checker);
ks_status check_conv2d_backward_data(Checker &checker);
ks_status check_conv2d_backward_weights(Checker &checker);
ks_status check_attention(Checker &checker);
ks_status check_attention_backward(Checker &checker);
ks_status check_norm(Checker &checker);
ks_status check_rms_norm(Checker &checker);
ks_status check_norm_backward(Checker &checker);
ks_status check_fft(Checker &checker);
ks_status check_triad(Checker &checker);
ks_status check_gather(Checker &checker);
ks_status check_spmv(Checker &checker);
ks_status check_solve(Checker &checker);
ks_status check_eigh(Checker &checker);

/* Holds `output` to the sums of `input` over all its axes but the second. */
void compare_channel_sums(Checker checker, int input, int output);
