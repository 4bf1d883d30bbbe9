#include "cuda/common/pointwise.h"

#include "cuda/common/launch.cuh"

template <typename T> struct alignas(16) Pack {
    static constexpr int LANES = 16 / sizeof(T);
    T lanes[LANES];
};

/* Updates 16 bytes at a time. `seek(i)` gives a function for the values from i on, in order. */
template <typename T, typename Seek> __device__ void update(T *values, int64_t count, Seek seek)
{
    constexpr int LANES = Pack<T>::LANES;
    for (int64_t i = first_index() * LANES; i < count; i += grid_threads() * LANES) {
        auto next = seek(i);
        if (i + LANES <= count) {
            Pack<T> pack = *(Pack<T> *)(values + i);
            for (T &lane : pack.lanes)
                lane = T(next(Wide<T>(lane)));
            *(Pack<T> *)(values + i) = pack;
        } else {
            for (int64_t j = i; j < count; j++)
                values[j] = T(next(Wide<T>(values[j])));
        }
    }
}

template <typename T>
static __global__ void add_bias(T *values, int64_t count, const T *__restrict__ bias,
                                int64_t channels, int64_t spread)
{
    update(values, count, [=](int64_t i) {
        int64_t channel = i / spread % channels, place = i % spread;
        return [=](Wide<T> value) mutable {
            value += Wide<T>(bias[channel]);
            if (++place == spread) {
                place = 0;
                channel = channel + 1 == channels ? 0 : channel + 1;
            }
            return value;
        };
    });
}

/* Written so that a NaN stays one, and an output that nothing wrote is still found. */
template <typename T> static __global__ void relu(T *values, int64_t count)
{
    update(values, count,
           [](int64_t) { return [](Wide<T> value) { return value < 0 ? Wide<T>(0) : value; }; });
}

static unsigned blocks_for_packs(const ks_operand *output)
{
    return blocks_for(output->count * ks_dtype_bytes(output->dtype) / 16);
}

cudaError_t launch_add_bias(const ks_operand *output, void *values, const void *bias,
                            int64_t channels, int64_t spread, cudaStream_t stream)
{
    return launch_typed(output->dtype, [&](auto element) {
        using T = decltype(element);
        add_bias<<<blocks_for_packs(output), BLOCK_THREADS, 0, stream>>>(
            (T *)values, output->count, (const T *)bias, channels, spread);
    });
}

ks_status add_conv_bias(ks_task *task, const ks_conv2d_shape *s, void *const *operands,
                        cudaStream_t stream)
{
    if (!s->bias)
        return KS_OK;
    int64_t spread = s->layout == KS_NCHW ? s->out_height * s->out_width : 1;
    return cuda_status(launch_add_bias(task->work->operands[s->y_operand], operands[s->y_operand],
                                       operands[KS_CONV2D_BIAS], s->out_channels, spread, stream),
                       &task->why);
}

cudaError_t launch_relu(const ks_operand *output, void *values, cudaStream_t stream)
{
    return launch_typed(output->dtype, [&](auto element) {
        using T = decltype(element);
        relu<<<blocks_for_packs(output), BLOCK_THREADS, 0, stream>>>((T *)values, output->count);
    });
}
