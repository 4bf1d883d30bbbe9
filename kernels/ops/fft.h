/* fft: `batch` packed, out-of-place, unnormalised transforms of interleaved complex numbers.
 * The real kinds keep extent / 2 + 1 coefficients along the last axis. c2r consumes its input. */
#pragma once

#include <ksweep/plugin.h>

enum { KS_FFT_INPUT, KS_FFT_OUTPUT };

typedef enum ks_fft_kind { KS_FFT_C2C, KS_FFT_R2C, KS_FFT_C2R } ks_fft_kind;

typedef struct ks_fft_shape {
    ks_fft_kind kind;
    bool inverse;       /* the exponent is positive; always so for c2r, and never for r2c */
    int rank;           /* 1 to 3 */
    int64_t extents[3]; /* slowest first; 1 past `rank` */
    int64_t batch;
    int64_t points; /* of one signal: the product of the extents */
} ks_fft_shape;

static inline ks_fft_shape ks_fft_shape_of(const ks_problem *problem)
{
    ks_fft_shape shape;
    shape.kind = (ks_fft_kind)ks_int(&problem->params, "kind");
    shape.inverse = ks_int(&problem->params, "inverse");
    shape.extents[0] = ks_int(&problem->params, "n");
    shape.extents[1] = ks_int(&problem->params, "n2");
    shape.extents[2] = ks_int(&problem->params, "n3");
    shape.rank = shape.extents[2] > 1 ? 3 : shape.extents[1] > 1 ? 2 : 1;
    shape.batch = ks_int(&problem->params, "batch");
    shape.points = ks_times(ks_times(shape.extents[0], shape.extents[1]), shape.extents[2]);
    return shape;
}
