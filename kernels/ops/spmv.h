/* spmv: y = A x, for a square matrix in CSR with indices of 32 bits that start at 0. Every row has
 * `per_row` entries, whose columns ascend. */
#pragma once

#include <ksweep/plugin.h>

enum { KS_SPMV_STARTS, KS_SPMV_COLUMNS, KS_SPMV_VALUES, KS_SPMV_X, KS_SPMV_Y };

typedef enum ks_sparsity { KS_SPMV_GRID, KS_SPMV_RANDOM } ks_sparsity;

typedef struct ks_spmv_shape {
    int64_t rows, per_row, entries;
    ks_sparsity pattern;
} ks_spmv_shape;

static inline ks_spmv_shape ks_spmv_shape_of(const ks_problem *problem)
{
    ks_spmv_shape shape;
    shape.rows = ks_int(&problem->params, "rows");
    shape.per_row = ks_int(&problem->params, "per_row");
    shape.entries = ks_times(shape.rows, shape.per_row);
    shape.pattern = (ks_sparsity)ks_int(&problem->params, "pattern");
    return shape;
}
