/* Layer norm over rows of `packs` Packs each, or, without Centred, RMS norm: no mean and no shift.
 * The threads of one threadIdx.y share a row: blockDim.x is a power of two up to a warp, or else
 * whole warps, and then blockDim.y is 1.
 *
 * Sums are taken about a value near the mean, so a mean that dwarfs the spread costs no digits. */
#pragma once

#include "cuda/native/pack.cuh"
#include "ops/norm.h"

constexpr int WARP_THREADS = 32, MAX_BLOCK_THREADS = 1024;

struct LayerNormCall {
    const void *x, *scale, *shift;
    void *y;
    int64_t rows, packs;
    float per_element; /* 1 / hidden */
};

/* Over aligned groups of `lanes`, or the whole warp if that is fewer. */
__device__ inline float warp_sum(float value, unsigned lanes)
{
#pragma unroll
    for (unsigned distance = WARP_THREADS / 2; distance > 0; distance /= 2)
        if (distance < lanes)
            value += __shfl_xor_sync(~0U, value, distance);
    return value;
}

/* Gives each of a row's threads their total. Calls in one kernel differ in Call, which gives each
 * its own shared memory and saves a barrier. */
template <int Call> __device__ float row_sum(float value)
{
    __shared__ float of_warp[MAX_BLOCK_THREADS / WARP_THREADS];
    value = warp_sum(value, blockDim.x);
    if (blockDim.x <= WARP_THREADS)
        return value;
    unsigned lane = threadIdx.x % WARP_THREADS;
    if (lane == 0)
        of_warp[threadIdx.x / WARP_THREADS] = value;
    __syncthreads();
    return warp_sum(lane < blockDim.x / WARP_THREADS ? of_warp[lane] : 0, WARP_THREADS);
}

template <bool Centred, typename P, typename Stored = typename P::Stored>
__device__ Stored normalised(P centred, float variance, const LayerNormCall &call, int64_t column)
{
    float gain = rsqrtf(variance + (float)KS_NORM_EPS);
    P scale = P::load((const Stored *)call.scale + column);
    P shift = Centred ? P::load((const Stored *)call.shift + column) : P{};
    for (int i = 0; i < P::WIDTH; i++)
        centred.values[i] = centred.values[i] * gain * scale.values[i] + shift.values[i];
    return centred.rounded();
}

/* Reads a row once, into Held packs of registers a thread. A column past the end loads the last
 * pack and is left out of the sums: with no branch between them, the loads are in flight together.
 */
template <bool Centred, typename T, int Width, int Held>
__global__ void __launch_bounds__(MAX_BLOCK_THREADS) normalise_held_rows(LayerNormCall call)
{
    using P = Pack<T, Width>;
    const int64_t row = (int64_t)blockIdx.x * blockDim.y + threadIdx.y;
    if (row >= call.rows)
        return;
    const int packs = (int)call.packs;
    const auto *x = (const typename P::Stored *)call.x + row * packs;
    auto *y = (typename P::Stored *)call.y + row * packs;
    auto column = [](int i) { return (int)(threadIdx.x + i * blockDim.x); };

    P held[Held];
#pragma unroll
    for (int i = 0; i < Held; i++)
        held[i] = P::load(x + min(column(i), packs - 1));
    float mean = 0, squares = 0;
    if constexpr (Centred) {
        float first = (float)load_read_only((const T *)x), sum = 0;
#pragma unroll
        for (int i = 0; i < Held; i++) {
            held[i] = held[i] - first;
            sum += column(i) < packs ? held[i].sum() : 0;
        }
        mean = row_sum<0>(sum) * call.per_element;
    }
#pragma unroll
    for (int i = 0; i < Held; i++) {
        held[i] = held[i] - mean;
        squares += column(i) < packs ? held[i].sum_of_squares() : 0;
    }
    float variance = row_sum<1>(squares) * call.per_element;
#pragma unroll
    for (int i = 0; i < Held; i++) {
        auto result = normalised<Centred>(held[i], variance, call, min(column(i), packs - 1));
        if (column(i) < packs)
            y[column(i)] = result;
    }
}

/* Kahan's sum, whose error does not grow with the number of terms. */
struct LongSum {
    float total = 0, excess = 0;

    __device__ void add(float term)
    {
        float corrected = term - excess, next = total + corrected;
        excess = (next - total) - corrected;
        total = next;
    }
};

/* Reads twice a row that is too wide for a block's registers, and so has a pack for every thread.
 * The sums are about the mean of those first packs. */
template <bool Centred, typename T, int Width>
__global__ void __launch_bounds__(MAX_BLOCK_THREADS) normalise_wide_rows(LayerNormCall call)
{
    using P = Pack<T, Width>;
    const auto *x = (const typename P::Stored *)call.x + blockIdx.x * call.packs;
    auto *y = (typename P::Stored *)call.y + blockIdx.x * call.packs;

    float centre =
        Centred ? row_sum<0>(P::load(x + threadIdx.x).sum()) / (MAX_BLOCK_THREADS * Width) : 0;
    LongSum sum, squares;
#pragma unroll 4
    for (int64_t column = threadIdx.x; column < call.packs; column += MAX_BLOCK_THREADS) {
        P pack = P::load(x + column) - centre;
        sum.add(pack.sum());
        squares.add(pack.sum_of_squares());
    }
    float mean = Centred ? row_sum<1>(sum.total) * call.per_element : 0;
    float variance = fmaxf(row_sum<2>(squares.total) * call.per_element - mean * mean, 0);
#pragma unroll 4
    for (int64_t column = threadIdx.x; column < call.packs; column += MAX_BLOCK_THREADS)
        y[column] =
            normalised<Centred>(P::load(x + column) - centre - mean, variance, call, column);
}
