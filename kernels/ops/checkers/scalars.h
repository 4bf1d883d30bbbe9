/* Reads and compares runs of an operand's scalars, at the speed of the vector unit. */
#pragma once

#include <ksweep/plugin.h>

#include "ops/vector.h"

#define KS_RUN 512 /* scalars, of which a few arrays fit in the first-level cache */

/* values[i] = ks_load(dtype, buffer, first + i * stride) */
void ks_load_run(ks_dtype dtype, const void *buffer, int64_t first, int64_t stride, int64_t count,
                 double *values);

/* The same, of an operand. */
static inline void ks_read_run(const ks_check *check, int operand, int64_t first, int64_t stride,
                               int64_t count, double *values)
{
    ks_load_run(check->work->operands[operand]->dtype, check->operands[operand], first, stride,
                count, values);
}

/* Holds the same scalars of an output to `expected`, and counts them as checked. */
void ks_compare_run(ks_check *check, int output, int64_t first, int64_t stride, int64_t count,
                    const double *expected);
