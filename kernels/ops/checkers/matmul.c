#include "ops/checkers/checkers.h"
#include "ops/checkers/contraction.h"
#include "ops/matmul_bias_relu.h"

/* The operand's last two axes are the rows and the columns, and any before them is the batch. */
static ks_tensor matrices_of(const ks_check *check, int operand)
{
    const ks_operand *shape = check->work->operands[operand];
    ks_tensor tensor = ks_tensor_of(check, operand);
    ks_axes *axes[] = {&tensor.matrices, &tensor.rows, &tensor.columns};
    for (int axis = 0; axis < shape->axes; axis++)
        ks_add_axis(axes[3 - shape->axes + axis], shape->dims[axis],
                    (ks_offset){shape->strides[axis]});
    return tensor;
}

ks_status ks_check_matmul(ks_check *check)
{
    return ks_check_contraction(check,
                                &(ks_contraction){.output = KS_MATMUL_C,
                                                  .left = matrices_of(check, KS_MATMUL_A),
                                                  .right = matrices_of(check, KS_MATMUL_B),
                                                  .result = matrices_of(check, KS_MATMUL_C)});
}

ks_status ks_check_matmul_bias_relu(ks_check *check)
{
    return ks_check_contraction(check, &(ks_contraction){.output = KS_LINEAR_Y,
                                                         .left = matrices_of(check, KS_LINEAR_X),
                                                         .right = matrices_of(check, KS_LINEAR_W),
                                                         .bias = matrices_of(check, KS_LINEAR_BIAS),
                                                         .result = matrices_of(check, KS_LINEAR_Y),
                                                         .relu = true});
}
