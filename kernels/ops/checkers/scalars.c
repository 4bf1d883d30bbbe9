#include "ops/checkers/scalars.h"

#include "integers.h"

/* A bf16 is the upper half of an f32, which takes fewer steps than ks_load() makes. */
KS_ALWAYS_INLINE double load_one(ks_dtype dtype, const void *buffer, int64_t index)
{
    if (dtype != KS_BF16)
        return ks_load(dtype, buffer, index);
    uint32_t bits = (uint32_t)((const uint16_t *)buffer)[index] << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

KS_ALWAYS_INLINE void load_as(ks_dtype dtype, const void *buffer, int64_t first, int64_t stride,
                              int64_t count, double *restrict values)
{
    if (stride == 1) {
        for (int64_t i = 0; i < count; i++)
            values[i] = load_one(dtype, buffer, first + i);
    } else if (stride == 0) {
        for (int64_t i = 0; i < count; i++)
            values[i] = load_one(dtype, buffer, first);
    } else {
        for (int64_t i = 0; i < count; i++)
            values[i] = load_one(dtype, buffer, first + i * stride);
    }
}

KS_VECTORISED static void load(ks_dtype dtype, const void *buffer, int64_t first, int64_t stride,
                               int64_t count, double *values)
{
    KS_WITH_CONSTANT_DTYPE(load_as, dtype, buffer, first, stride, count, values);
}

void ks_load_run(ks_dtype dtype, const void *buffer, int64_t first, int64_t stride, int64_t count,
                 double *values)
{
    load(dtype, buffer, first, stride, count, values);
}

/* Whether ks_compare() would note any of these: as bad, or as the worst so far. */
KS_VECTORISED static bool is_any_noted(const ks_comparison *comparison, const double *got,
                                       const double *expected, int64_t count)
{
    double ratio = comparison->allowed_ratio;
    double bar = fmin(comparison->allowed_error, comparison->worst_error);
    int64_t within = 0;
    for (int64_t i = 0; i < count; i++)
        within += fabs(got[i] - expected[i]) - ratio * fabs(expected[i]) <= bar;
    return within < count;
}

void ks_compare_run(ks_check *check, int output, int64_t first, int64_t stride, int64_t count,
                    const double *expected)
{
    ks_comparison *comparison = &check->comparisons[output];
    for (int64_t done = 0; done < count; done += KS_RUN) {
        double got[KS_RUN];
        int64_t length = ks_min(KS_RUN, count - done), start = first + done * stride;
        ks_read_run(check, output, start, stride, length, got);
        if (!is_any_noted(comparison, got, expected + done, length))
            continue;
        for (int64_t i = 0; i < length; i++)
            ks_compare(comparison, check->work->operands[output], start + i * stride, got[i],
                       expected[done + i]);
    }
    comparison->checked += count;
}
