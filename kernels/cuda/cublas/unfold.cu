/* In both kernels, neighbouring threads write neighbouring elements, and each thread loops so as
 * to pay for its divisions once. */
#include "cuda/cublas/unfold.h"

#include "cuda/common/launch.cuh"

/* A thread for each output pixel of each input plane; it walks over the kernel's taps. */
template <typename T>
static __global__ void unfold_nchw(ks_conv2d_shape s, int64_t count, const T *__restrict__ x,
                                   T *__restrict__ patches)
{
    int64_t pixels = s.out_height * s.out_width;
    for (int64_t i = first_index(); i < count; i += grid_threads()) {
        int64_t plane = i / pixels, pixel = i % pixels;
        int64_t top = pixel / s.out_width * s.stride_h - s.pad_h;
        int64_t left = pixel % s.out_width * s.stride_w - s.pad_w;
        T *to = patches + plane * s.kernel_h * s.kernel_w * pixels + pixel;
        for (int64_t tap_h = 0, row = top; tap_h < s.kernel_h; tap_h++, row += s.dilation_h) {
            const T *line = x + (plane * s.height + row) * s.width;
            bool on_image = row >= 0 && row < s.height;
            for (int64_t tap_w = 0; tap_w < s.kernel_w; tap_w++, to += pixels) {
                int64_t column = left + tap_w * s.dilation_w;
                *to = on_image && column >= 0 && column < s.width ? line[column] : T();
            }
        }
    }
}

/* A thread for each patch element of each output row; it walks along that row. */
template <typename T>
static __global__ void unfold_nhwc(ks_conv2d_shape s, int64_t count, int64_t images,
                                   const T *__restrict__ x, T *__restrict__ patches)
{
    int64_t depth = s.in_channels / s.groups, length = s.kernel_h * s.kernel_w * depth;
    for (int64_t i = first_index(); i < count; i += grid_threads()) {
        int64_t out_row = i / length, element = i % length, tap = element / depth;
        int64_t image = out_row / s.out_height % images, group = out_row / s.out_height / images;
        int64_t row =
            out_row % s.out_height * s.stride_h - s.pad_h + tap / s.kernel_w * s.dilation_h;
        int64_t column = tap % s.kernel_w * s.dilation_w - s.pad_w;
        const T *line = x + (image * s.height + row) * s.width * s.in_channels + group * depth +
                        element % depth;
        bool on_image = row >= 0 && row < s.height;
        T *to = patches + out_row * s.out_width * length + element;
        for (int64_t pixel = 0; pixel < s.out_width; pixel++, column += s.stride_w, to += length)
            *to = on_image && column >= 0 && column < s.width ? line[column * s.in_channels] : T();
    }
}

cudaError_t launch_unfold(const ks_conv2d_shape *s, ks_dtype dtype, int64_t images, const void *x,
                          void *patches, cudaStream_t stream)
{
    int64_t count = images * s->in_channels * s->out_height *
                    (s->layout == KS_NCHW ? s->out_width : s->kernel_h * s->kernel_w);
    return launch_typed(dtype, [&](auto element) {
        using T = decltype(element);
        if (s->layout == KS_NCHW)
            unfold_nchw<<<blocks_for(count), BLOCK_THREADS, 0, stream>>>(*s, count, (const T *)x,
                                                                         (T *)patches);
        else
            unfold_nhwc<<<blocks_for(count), BLOCK_THREADS, 0, stream>>>(
                *s, count, images, (const T *)x, (T *)patches);
    });
}
