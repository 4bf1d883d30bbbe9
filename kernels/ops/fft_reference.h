#pragma once

#include "ops/fft.h"

/* The extents as three axes, with leading ones of 1, so that the halved axis is always the last. */
static inline void ks_fft_three_axes(const ks_fft_shape *shape, int64_t extents[3])
{
    for (int axis = 0; axis < 3; axis++)
        extents[axis] = axis < 3 - shape->rank ? 1 : shape->extents[axis - (3 - shape->rank)];
}

/* As ks_op.reference. */
ks_status ks_fft_reference(const ks_problem *problem, const ks_work *work, const int64_t *indices,
                           int64_t count, double *expected, ks_message *why);
