/* Reads and compares runs of an operand's scalars, at the speed of the vector unit. */
#pragma once

#include <ksweep/plugin.h>

#include "ops/vector.h"

#define KS_RUN 512 /* scalars, of which a few arrays fit in the first-level cache */

/* values[i] = ks_load(dtype, buffer, first + i * stride) */
void ks_load_run(ks_dtype dtype, const void *buffer, int64_t first, int64_t stride, int64_t count,
                 double *values);

/* For scalars that are read soon, and do not follow the last. They need not be in the buffer. */
static inline void ks_prefetch_run(ks_dtype dtype, const void *buffer, int64_t first, int64_t count)
{
    int64_t bytes = ks_dtype_bytes(dtype);
    for (int64_t at = first * bytes; at < (first + count) * bytes; at += 64)
        __builtin_prefetch((const void *)((uintptr_t)buffer + at), 0, 2);
}

/* ks_load_run() of an operand. */
static inline void ks_read_run(const ks_check *check, int operand, int64_t first, int64_t stride,
                               int64_t count, double *values)
{
    ks_load_run(check->work->operands[operand]->dtype, check->operands[operand], first, stride,
                count, values);
}

/* Holds the same scalars of an output to `expected`, and counts them as checked. */
void ks_compare_run(ks_check *check, int output, int64_t first, int64_t stride, int64_t count,
                    const double *expected);
