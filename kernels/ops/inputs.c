#include "ops/inputs.h"

#include "integers.h"

/* With `dtype` a constant, the loop has no branch left. */
KS_ALWAYS_INLINE void generate_as(ks_dtype dtype, const ks_operand *operand, int64_t first,
                                  int64_t stride, int64_t count, double *values)
{
    const ks_operand plain = {.dtype = dtype,
                              .seed = operand->seed,
                              .offset = operand->offset,
                              .spread = operand->spread};
    for (int64_t i = 0; i < count; i++)
        values[i] = ks_input(&plain, first + i * stride);
}

KS_VECTORISED static void generate(const ks_operand *operand, int64_t first, int64_t stride,
                                   int64_t count, double *values)
{
    switch (operand->dtype) {
    case KS_F64:
        generate_as(KS_F64, operand, first, stride, count, values);
        break;
    case KS_F16:
        generate_as(KS_F16, operand, first, stride, count, values);
        break;
    case KS_BF16:
        generate_as(KS_BF16, operand, first, stride, count, values);
        break;
    case KS_FP8:
        generate_as(KS_FP8, operand, first, stride, count, values);
        break;
    case KS_INT8:
        generate_as(KS_INT8, operand, first, stride, count, values);
        break;
    default:
        generate_as(KS_F32, operand, first, stride, count, values);
    }
}

void ks_spaced_inputs(const ks_operand *operand, int64_t first, int64_t stride, int64_t count,
                      double *values)
{
    if (!operand->pattern.period && !operand->pattern.line_count) {
        generate(operand, first, stride, count, values);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        values[i] = ks_input(operand, first + i * stride);
}

/* Only the first and last point of a line of a half spectrum can mirror another. */
static void mirror_line_ends(const ks_operand *operand, int64_t first, int64_t count,
                             double *values)
{
    int64_t line = 2 * (operand->hermitian[2] / 2 + 1);
    for (int64_t seam = -(first % line); seam < count + 2; seam += line)
        for (int64_t i = seam < 2 ? 0 : seam - 2; i < ks_min(seam + 2, count); i++)
            values[i] = ks_input(operand, first + i);
}

void ks_inputs(const ks_operand *operand, int64_t first, int64_t count, double *values)
{
    ks_spaced_inputs(operand, first, 1, count, values);
    if (operand->hermitian[2])
        mirror_line_ends(operand, first, count, values);
}
