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
    int output = check->work->operand_count - 1;
    ks_contraction product = {output, matrices_of(check, KS_MATMUL_A),
                              matrices_of(check, KS_MATMUL_B), .result = matrices_of(check, output),
                              .relu = output == KS_LINEAR_Y};
    if (product.relu)
        product.bias = matrices_of(check, KS_LINEAR_BIAS);
    return ks_check_contraction(check, &product);
}
