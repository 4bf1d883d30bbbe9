/* A line of an operand is all the scalars that share their place along one axis: a row,
 * a column, or a channel of all images. */
#pragma once

#include <ksweep/plugin.h>

typedef struct ks_lines {
    int64_t count, length;
    int64_t run; /* scalars of a line that lie side by side */
} ks_lines;

static inline ks_lines ks_lines_of(const ks_operand *operand, int axis)
{
    return (ks_lines){operand->dims[axis], operand->count / operand->dims[axis],
                      operand->strides[axis]};
}

static inline int64_t ks_line_at(ks_lines lines, int64_t index)
{
    return index / lines.run % lines.count;
}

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
