#include "ops/inputs.h"

/* With `dtype` a constant, the loop has no branch left. */
KS_ALWAYS_INLINE void generate_as(ks_dtype dtype, const ks_operand *operand, int64_t first,
                                  int64_t stride, int64_t count, double *values)
{
    const ks_operand plain = {.dtype = dtype, .seed = operand->seed, .offset = operand->offset};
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

void ks_inputs(const ks_operand *operand, int64_t first, int64_t stride, int64_t count,
               double *values)
{
    if (!operand->hermitian[2]) {
        generate(operand, first, stride, count, values);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        values[i] = ks_input(operand, first + i * stride);
}
