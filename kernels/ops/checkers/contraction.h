/* The check of every op that multiplies two inputs: result = left right + bias, for a number of
 * matrices. The checksums are over blocks of rows. */
#pragma once

#include "ops/checkers/tensor.h"

typedef struct ks_contraction {
    int output;                          /* the result's place among the operands */
    ks_tensor left, right, bias, result; /* the bias may have no buffer */
    bool relu;
    int64_t subtracted; /* so many of each sum's last terms */
} ks_contraction;

/* An operand, with no axes yet. */
static inline ks_tensor ks_tensor_of(const ks_check *check, int operand)
{
    return (ks_tensor){check->work->operands[operand]->dtype, check->operands[operand]};
}

ks_status ks_check_contraction(ks_check *check, const ks_contraction *contraction);
