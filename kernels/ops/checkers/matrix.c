#include "ops/checkers/matrix.h"

#include <stdbool.h>
#include <string.h>

#include "ops/vector.h"

#define TILE_ROWS 6  /* with two vectors each, these fill 12 of 16 registers */
#define ROW_WIDTH 32 /* of a tile of one row */
#define DOTS 4
#define SPARSE 6 /* a factor with a smaller share than 1 in this of non-zeros */

ks_matrix ks_zeros_in(double *memory, int64_t rows, int64_t columns)
{
    ks_matrix m = ks_matrix_in(memory, rows, columns);
    memset(memory, 0, rows * m.row_stride * sizeof *memory);
    return m;
}

typedef struct factors {
    ks_matrix sums, a, b;
} factors;

/* With `rows` and `width` constants, the tile stays in registers. */
KS_ALWAYS_INLINE void add_tile(const factors *f, int64_t row, int rows, int64_t column, int width)
{
    double tile[TILE_ROWS][ROW_WIDTH];
#pragma GCC unroll 6
    for (int i = 0; i < rows; i++) {
#pragma omp simd
        for (int j = 0; j < width; j++)
            tile[i][j] = 0;
    }
    const double *a = ks_at(f->a, row, 0), *b = f->b.values + column;
    for (int64_t k = 0; k < f->a.columns; k++, a += f->a.column_stride, b += f->b.row_stride) {
#pragma GCC unroll 6
        for (int i = 0; i < rows; i++) {
#pragma omp simd
            for (int j = 0; j < width; j++)
                tile[i][j] += a[i * f->a.row_stride] * b[j];
        }
    }
#pragma GCC unroll 6
    for (int i = 0; i < rows; i++) {
        double *sums = ks_at(f->sums, row + i, 0) + column;
#pragma omp simd
        for (int j = 0; j < width; j++)
            sums[j] += tile[i][j];
    }
}

KS_ALWAYS_INLINE void add_rows(const factors *f, int64_t row, int rows, int width)
{
    int64_t column = 0, columns = f->sums.columns;
    for (; column + width <= columns; column += width)
        add_tile(f, row, rows, column, width);
    for (; column + 4 <= columns; column += 4)
        add_tile(f, row, rows, column, 4);
    for (; column < columns; column++)
        add_tile(f, row, rows, column, 1);
}

KS_VECTORISED static void add_along_rows(const factors *f)
{
    int64_t row = 0;
    for (; row + TILE_ROWS <= f->sums.rows; row += TILE_ROWS) {
        if (ks_has_widest_vectors())
            add_rows(f, row, TILE_ROWS, 16);
        else
            add_rows(f, row, TILE_ROWS, 8);
    }
    for (; row < f->sums.rows; row++)
        add_rows(f, row, 1, ROW_WIDTH);
}

/* Hard inputs are. A dense one is told by its first rows. */
static bool is_sparse(ks_matrix a)
{
    int64_t rows = a.rows < TILE_ROWS ? a.rows : TILE_ROWS, left = rows * a.columns / SPARSE;
    for (int64_t row = 0; row < rows; row++)
        for (int64_t k = 0; k < a.columns; k++)
            if (*ks_at(a, row, k) != 0 && --left < 0)
                return false;
    return true;
}

KS_VECTORISED static void add_sparse(factors f)
{
    for (int64_t row = 0; row < f.a.rows; row++) {
        for (int64_t k = 0; k < f.a.columns; k++) {
            double factor = *ks_at(f.a, row, k), *sums = ks_at(f.sums, row, 0);
            const double *b = ks_at(f.b, k, 0);
            if (factor == 0)
                continue;
#pragma omp simd
            for (int64_t j = 0; j < f.sums.columns; j++)
                sums[j] += factor * b[j];
        }
    }
}

KS_ALWAYS_INLINE void add_dots(const factors *f, int64_t row, int64_t column, int count)
{
    typedef double four __attribute__((vector_size(32), aligned(8), may_alias));
    const double *a = ks_at(f->a, row, 0), *b = ks_at(f->b, 0, column);
    int64_t depth = f->a.columns, whole = depth - depth % 4, apart = f->b.column_stride;
    four dots[DOTS] = {0};
    for (int64_t k = 0; k < whole; k += 4)
        for (int j = 0; j < count; j++)
            dots[j] += *(const four *)(a + k) * *(const four *)(b + j * apart + k);
#pragma GCC unroll 4
    for (int j = 0; j < count; j++) {
        double dot = (dots[j][0] + dots[j][2]) + (dots[j][1] + dots[j][3]);
        for (int64_t k = whole; k < depth; k++)
            dot += a[k] * b[j * apart + k];
        *ks_at(f->sums, row, column + j) += dot;
    }
}

KS_VECTORISED static void add_along_depth(const factors *f)
{
    int64_t column = 0;
    for (; column + DOTS <= f->sums.columns; column += DOTS)
        for (int64_t row = 0; row < f->sums.rows; row++)
            add_dots(f, row, column, DOTS);
    for (; column < f->sums.columns; column++)
        for (int64_t row = 0; row < f->sums.rows; row++)
            add_dots(f, row, column, 1);
}

void ks_add_product(ks_matrix sums, ks_matrix a, ks_matrix b)
{
    if (b.row_stride == 1 && a.column_stride == 1)
        add_along_depth(&(factors){sums, a, b});
    else if (sums.columns >= ROW_WIDTH && is_sparse(a))
        add_sparse((factors){sums, a, b});
    else
        add_along_rows(&(factors){sums, a, b});
}
