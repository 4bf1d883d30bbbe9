/* Products of small f64 matrices, owing nothing to a measured library. */
#pragma once

#include <stdint.h>

typedef struct ks_matrix {
    double *values;
    int64_t rows, columns, row_stride, column_stride;
} ks_matrix;

/* Scalars that are left between rows. Rows a power of two apart would evict each other. */
#define KS_ROW_GAP 8

/* A row-major matrix in `memory`, which holds rows * (columns + KS_ROW_GAP) scalars. */
static inline ks_matrix ks_matrix_in(double *memory, int64_t rows, int64_t columns)
{
    return (ks_matrix){memory, rows, columns, columns + (columns % 32 ? 0 : KS_ROW_GAP), 1};
}

static inline double *ks_at(ks_matrix m, int64_t row, int64_t column)
{
    return m.values + row * m.row_stride + column * m.column_stride;
}

static inline ks_matrix ks_transposed(ks_matrix m)
{
    return (ks_matrix){m.values, m.columns, m.rows, m.column_stride, m.row_stride};
}

static inline ks_matrix ks_rows(ks_matrix m, int64_t first, int64_t count)
{
    return (ks_matrix){ks_at(m, first, 0), count, m.columns, m.row_stride, m.column_stride};
}

static inline ks_matrix ks_columns(ks_matrix m, int64_t first, int64_t count)
{
    return (ks_matrix){ks_at(m, 0, first), m.rows, count, m.row_stride, m.column_stride};
}

/* As ks_matrix_in(), and zeroed. */
ks_matrix ks_zeros_in(double *memory, int64_t rows, int64_t columns);

/* sums += a b. `sums` is row-major. So is `b`, or else it is column-major and `a` is row-major. */
void ks_add_product(ks_matrix sums, ks_matrix a, ks_matrix b);
