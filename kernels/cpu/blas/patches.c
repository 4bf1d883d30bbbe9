#include "cpu/blas/patches.h"

#include "ops/vector.h"

/* Of `count` positions `step` apart from `start`, those from 0 up to `extent`. */
KS_ALWAYS_INLINE ks_range inside(int64_t start, int64_t step, int64_t count, int64_t extent)
{
    int64_t first = start >= 0 ? 0 : ks_min(count, (step - 1 - start) / step);
    int64_t end = start + (count - 1) * step < extent ? count : (extent - start + step - 1) / step;
    return (ks_range){first, end > first ? end - first : 0};
}

KS_ALWAYS_INLINE void copy_spaced(int64_t bytes, char *restrict to, const char *from, int64_t step,
                                  int64_t count)
{
    if (step == 1)
        memcpy(to, from, count * bytes);
    else if (step == 2) /* a constant step vectorises */
        for (int64_t i = 0; i < count; i++)
            memcpy(to + i * bytes, from + 2 * i * bytes, bytes);
    else
        for (int64_t i = 0; i < count; i++)
            memcpy(to + i * bytes, from + i * step * bytes, bytes);
}

/* One tap's row of each channel. Going through the channels last shares the clipping. */
KS_ALWAYS_INLINE void unfold_tap(const ks_conv2d_shape *s, int64_t bytes, const char *x,
                                 ks_range pixels, int64_t tap, char *to)
{
    int64_t depth = s->in_channels / s->groups, plane_bytes = s->height * s->width * bytes;
    int64_t channel_bytes = s->kernel_h * s->kernel_w * pixels.count * bytes;
    int64_t top = tap / s->kernel_w * s->dilation_h - s->pad_h;
    int64_t left = tap % s->kernel_w * s->dilation_w - s->pad_w;
    int64_t row = pixels.first / s->out_width, column = pixels.first % s->out_width;
    for (int64_t done = 0; done < pixels.count; row++, column = 0) {
        int64_t count = ks_min(s->out_width - column, pixels.count - done);
        int64_t y = top + row * s->stride_h, start = left + column * s->stride_w;
        ks_range real = inside(start, s->stride_w, y >= 0 && y < s->height ? count : 0, s->width);
        int64_t offset = (y * s->width + start + real.first * s->stride_w) * bytes;
        for (int64_t channel = 0; channel < depth; channel++) {
            char *out = to + channel * channel_bytes + done * bytes;
            if (real.count < count)
                memset(out, 0, count * bytes);
            if (real.count > 0)
                copy_spaced(bytes, out + real.first * bytes, x + channel * plane_bytes + offset,
                            s->stride_w, real.count);
        }
        done += count;
    }
}

KS_VECTORISED static void unfold_nchw(const ks_conv2d_shape *s, int64_t bytes, const char *x,
                                      ks_range pixels, char *to)
{
    for (int64_t tap = 0; tap < s->kernel_h * s->kernel_w; tap++) {
        if (bytes == 4)
            unfold_tap(s, 4, x, pixels, tap, to + tap * pixels.count * 4);
        else
            unfold_tap(s, 8, x, pixels, tap, to + tap * pixels.count * 8);
    }
}

static void unfold_pixel(const ks_conv2d_shape *s, int64_t bytes, const char *x, int64_t pixel,
                         char *to)
{
    int64_t tap_bytes = s->in_channels / s->groups * bytes, pixel_bytes = s->in_channels * bytes;
    int64_t y = pixel / s->out_width * s->stride_h - s->pad_h;
    int64_t start = pixel % s->out_width * s->stride_w - s->pad_w;
    ks_range real = inside(start, s->dilation_w, s->kernel_w, s->width);
    bool adjacent = s->dilation_w == 1 && s->groups == 1;
    for (int64_t i = 0; i < s->kernel_h; i++, y += s->dilation_h, to += s->kernel_w * tap_bytes) {
        int64_t count = y >= 0 && y < s->height ? real.count : 0;
        if (count < s->kernel_w)
            memset(to, 0, s->kernel_w * tap_bytes);
        int64_t together = adjacent ? count : 1;
        for (int64_t j = real.first; j < real.first + count; j += together)
            memcpy(to + j * tap_bytes, x + (y * s->width + start + j * s->dilation_w) * pixel_bytes,
                   together * tap_bytes);
    }
}

void ks_unfold(const ks_conv2d_shape *s, int64_t bytes, const void *x, ks_range pixels,
               void *patches)
{
    if (s->layout == KS_NCHW) {
        unfold_nchw(s, bytes, x, pixels, patches);
        return;
    }
    int64_t patch_bytes = s->kernel_h * s->kernel_w * (s->in_channels / s->groups) * bytes;
    for (int64_t i = 0; i < pixels.count; i++)
        unfold_pixel(s, bytes, x, pixels.first + i, (char *)patches + i * patch_bytes);
}
