/* What the forward and the backward normalisations share. */
#pragma once

#include "ops/lines.h"
#include "ops/ops.h"

extern const ks_param ks_row_params[], ks_image_params[];
extern const ks_shorthand ks_image_shorthands[];

/* Operands of the shape of X. */
ks_operand *ks_add_rows(ks_work *work, ks_role role, const ks_problem *problem);
ks_operand *ks_add_images(ks_work *work, ks_role role, const ks_problem *problem);

/* The lines that have a mean: rows, or the channels of images. */
static inline ks_lines ks_normalised_lines(const ks_operand *x)
{
    return ks_lines_of(x, x->axes == 2 ? 0 : 1);
}

/* Whether a variance in f64 needs its squares taken about the mean, and so a second reading. */
static inline bool ks_needs_centring(const ks_operand *x)
{
    return x->dtype == KS_F64 || fabs(x->offset) > 1;
}

/* The relative error of a sum of terms that do not cancel. Added one by one, they err like a random
 * walk, until the sum is so large that the small ones are lost. */
static inline double ks_long_sum_error(ks_dtype dtype, double length)
{
    double roundoff = ks_roundoff(ks_sum_dtype(dtype));
    return 8 * sqrt(length) * roundoff + 0.1 * pow(length * roundoff, 1.5);
}
