/* An FFT's data as the CPU libraries want it described. */
#pragma once

#include "ops/fft.h"

/* In elements, which are real or complex as that side is. */
typedef struct ks_fft_side {
    int64_t strides[3];
    int64_t distance; /* between members of the batch */
} ks_fft_side;

static inline ks_fft_side ks_fft_side_of(const ks_fft_shape *s, int operand)
{
    bool halved = s->kind == (operand == KS_FFT_INPUT ? KS_FFT_C2R : KS_FFT_R2C);
    ks_fft_side side = {.distance = 1};
    for (int axis = s->rank - 1; axis >= 0; axis--) {
        side.strides[axis] = side.distance;
        side.distance *=
            halved && axis == s->rank - 1 ? s->extents[axis] / 2 + 1 : s->extents[axis];
    }
    return side;
}

static inline int64_t ks_largest_prime_factor(int64_t n)
{
    for (int64_t factor = 2; factor <= n / factor; factor++)
        while (n % factor == 0 && n > factor)
            n /= factor;
    return n;
}

/* A library takes its tables and buffers from the heap, and may abort if it gets none. They are
 * about as large as an axis, but a large prime factor needs a padded convolution in each thread. */
static inline ks_status ks_fft_require_memory(ks_task *task, const ks_fft_shape *s, int threads)
{
    double points = 0;
    for (int axis = 0; axis < s->rank; axis++) {
        double lines = (double)s->batch * s->points / ks_largest_prime_factor(s->extents[axis]);
        points += 2.0 * s->extents[axis] +
                  ks_largest_prime_factor(s->extents[axis]) * (8 + 3 * fmin(threads, lines));
    }
    double bytes = points * 2 * ks_dtype_bytes(task->problem->dtype);
    if (bytes <= (double)task->host_bytes_left)
        return KS_OK;
    return ks_fail(&task->why, KS_OOM, "the plan may need %.0f MiB, and %.0f MiB are left",
                   bytes / (1 << 20), (double)task->host_bytes_left / (1 << 20));
}
