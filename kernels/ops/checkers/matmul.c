#include "ops/checkers/checkers.h"
#include "ops/checkers/contraction.h"
#include "ops/matmul_bias_relu.h"

/* The operand's last two axes are the rows and the columns, and any before them is the batch.
 * Of a complex operand, these are the real parts. */
static ks_tensor matrices_of(const ks_check *check, int operand)
{
    const ks_operand *shape = check->work->operands[operand];
    ks_tensor tensor = ks_tensor_of(check, operand);
    ks_axes *axes[] = {&tensor.matrices, &tensor.rows, &tensor.columns};
    int count = shape->axes - shape->is_complex;
    for (int axis = 0; axis < count; axis++)
        ks_add_axis(axes[3 - count + axis], shape->dims[axis], (ks_offset){shape->strides[axis]});
    return tensor;
}

/* Each part of the result is a real product of twice the depth: (Ar Ai) times (Br -Bi), or times
 * (Bi Br). */
static ks_status check_part(ks_check *check, ks_contraction product, int part)
{
    const ks_operand *a = check->work->operands[KS_MATMUL_A],
                     *b = check->work->operands[KS_MATMUL_B];
    product.left.columns = product.right.rows = (ks_axes){0};
    ks_add_axis(&product.left.columns, 2, (ks_offset){1});
    ks_add_axis(&product.left.columns, a->dims[2], (ks_offset){a->strides[2]});
    ks_add_axis(&product.right.rows, 2, (ks_offset){part ? -1 : 1});
    ks_add_axis(&product.right.rows, b->dims[1], (ks_offset){b->strides[1]});
    product.right.origin.index = product.result.origin.index = part;
    product.subtracted = part ? 0 : a->dims[2];
    return ks_check_contraction(check, &product);
}

ks_status ks_check_matmul(ks_check *check)
{
    int output = check->work->operand_count - 1;
    ks_contraction product = {output, matrices_of(check, KS_MATMUL_A),
                              matrices_of(check, KS_MATMUL_B), .result = matrices_of(check, output),
                              .relu = output == KS_LINEAR_Y};
    if (product.relu)
        product.bias = matrices_of(check, KS_LINEAR_BIAS);
    if (!check->work->operands[output]->is_complex)
        return ks_check_contraction(check, &product);
    KS_TRY(check_part(check, product, 0));
    return check_part(check, product, 1);
}
