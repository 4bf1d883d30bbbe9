/* The normalisations. layer_norm and rms_norm work along each row of X, and have a scale for each
 * column. batch_norm works on each channel of all images, and has a scale for each channel.
 *
 *   layer_norm, batch_norm   Y = (X - mean) * rstd * scale + shift, rstd = 1 / sqrt(variance + eps)
 *   rms_norm                 Y = X / sqrt(mean(X^2) + eps) * scale
 *   the backward ops         N = (X - mean) * rstd and G = dY * scale
 *                            dX = rstd * (G - mean(G) - N * mean(G * N))
 *                            dscale = sum(dY * N) and dshift = sum(dY)
 *
 * The variance divides by the count. A backward op must use the mean and rstd that it is given, as
 * libraries do: they are random, and not X's own. Those two, and batch_norm's scale, shift and
 * their gradients, are f32 where the problem's type is narrower. */
#pragma once

#include <ksweep/plugin.h>

#define KS_NORM_EPS 1e-5

enum { KS_LAYER_NORM_X, KS_LAYER_NORM_SCALE, KS_LAYER_NORM_SHIFT, KS_LAYER_NORM_Y };
enum { KS_RMS_NORM_X = KS_LAYER_NORM_X, KS_RMS_NORM_SCALE, KS_RMS_NORM_Y };

/* batch_norm's begin as layer_norm's. */
enum { KS_BATCH_NORM_MEAN = KS_LAYER_NORM_Y + 1, KS_BATCH_NORM_RSTD };

/* Of both backward ops. */
enum {
    KS_NORM_DY,
    KS_NORM_X,
    KS_NORM_SCALE,
    KS_NORM_MEAN,
    KS_NORM_RSTD,
    KS_NORM_DX,
    KS_NORM_DSCALE,
    KS_NORM_DSHIFT
};

typedef struct ks_layer_norm_shape {
    int64_t rows, hidden;
} ks_layer_norm_shape;

static inline ks_layer_norm_shape ks_layer_norm_shape_of(const ks_problem *problem)
{
    ks_layer_norm_shape shape;
    shape.rows = ks_int(&problem->params, "rows");
    shape.hidden = ks_int(&problem->params, "hidden");
    return shape;
}
