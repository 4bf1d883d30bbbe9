/* In either layout dY is lines of channels x `spread` values. The first kernel folds it onto a few
 * lines, so that neighbouring threads read neighbouring values; the second sums those by channel.
 */
#include "cuda/cudnn/bias_gradient.h"

#include "cuda/common/launch.cuh"
#include "integers.h"

namespace
{

constexpr int64_t WANTED_THREADS = 1 << 18; /* about what a large GPU holds at once */

struct Folding {
    int64_t count, channels, spread;
    int64_t folded_count; /* whole lines */
};

Folding folding_of(const ks_conv2d_shape *s)
{
    int64_t pixels = s->out_height * s->out_width, spread = s->layout == KS_NCHW ? pixels : 1;
    int64_t count = s->batch * s->out_channels * pixels, line = s->out_channels * spread;
    return {count, s->out_channels, spread,
            ks_min(count, ks_divide_up(WANTED_THREADS, line) * line)};
}

template <typename T> __global__ void fold(Folding f, const T *__restrict__ dy, Wide<T> *folded)
{
    for (int64_t first = first_index(); first < f.folded_count; first += grid_threads()) {
        Wide<T> sum = 0;
#pragma unroll 8
        for (int64_t i = first; i < f.count; i += f.folded_count)
            sum += Wide<T>(dy[i]);
        folded[first] = sum;
    }
}

template <typename T>
__global__ void sum_channels(Folding f, const Wide<T> *__restrict__ folded, T *dbias)
{
    __shared__ Wide<T> sums[BLOCK_THREADS];
    const int64_t channel = blockIdx.x, terms = f.folded_count / f.channels;
    Wide<T> sum = 0;
    for (int64_t i = threadIdx.x; i < terms; i += BLOCK_THREADS)
        sum += folded[(i / f.spread * f.channels + channel) * f.spread + i % f.spread];
    sums[threadIdx.x] = sum;
    for (unsigned half = BLOCK_THREADS / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half)
            sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    if (threadIdx.x == 0)
        dbias[channel] = T(sums[0]);
}

} // namespace

int64_t bias_gradient_bytes(const ks_conv2d_shape *shape, ks_dtype dtype)
{
    return folding_of(shape).folded_count * ks_dtype_bytes(dtype == KS_F64 ? KS_F64 : KS_F32);
}

cudaError_t launch_bias_gradient(const ks_conv2d_shape *shape, ks_dtype dtype,
                                 void *const *operands, void *workspace, cudaStream_t stream)
{
    Folding f = folding_of(shape);
    return launch_typed(dtype, [&](auto element) {
        using T = decltype(element);
        auto *folded = (Wide<T> *)workspace;
        fold<<<blocks_for(f.folded_count), BLOCK_THREADS, 0, stream>>>(
            f, (const T *)operands[KS_CONV2D_WEIGHTS_DY], folded);
        sum_channels<<<f.channels, BLOCK_THREADS, 0, stream>>>(
            f, folded, (T *)operands[KS_CONV2D_WEIGHTS_DBIAS]);
    });
}
