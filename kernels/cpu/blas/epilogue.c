#include "cpu/blas/epilogue.h"

#include "ops/vector.h"

/* The comparisons keep a NaN, so that the check sees what the product left unwritten. */

KS_VECTORISED static void add_bias_f32(float *restrict y, int64_t count, const float *bias,
                                       bool relu)
{
    float least = relu ? 0 : -INFINITY;
    for (int64_t i = 0; i < count; i++) {
        float value = bias ? y[i] + bias[i] : y[i];
        y[i] = value < least ? least : value;
    }
}

KS_VECTORISED static void add_bias_f64(double *restrict y, int64_t count, const double *bias,
                                       bool relu)
{
    double least = relu ? 0 : -INFINITY;
    for (int64_t i = 0; i < count; i++) {
        double value = bias ? y[i] + bias[i] : y[i];
        y[i] = value < least ? least : value;
    }
}

void ks_add_column_bias(ks_block block, const void *bias, bool relu)
{
    for (int64_t row = 0; row < block.rows; row++) {
        if (block.dtype == KS_F32)
            add_bias_f32((float *)block.data + row * block.ld, block.columns, bias, relu);
        else
            add_bias_f64((double *)block.data + row * block.ld, block.columns, bias, relu);
    }
}

KS_VECTORISED static void add_to_row(const ks_block *block, int64_t row, const void *bias)
{
    if (block->dtype == KS_F32) {
        float *y = (float *)block->data + row * block->ld, value = ((const float *)bias)[row];
        for (int64_t i = 0; i < block->columns; i++)
            y[i] += value;
    } else {
        double *y = (double *)block->data + row * block->ld, value = ((const double *)bias)[row];
        for (int64_t i = 0; i < block->columns; i++)
            y[i] += value;
    }
}

void ks_add_row_bias(ks_block block, const void *bias)
{
    for (int64_t row = 0; row < block.rows; row++)
        add_to_row(&block, row, bias);
}
