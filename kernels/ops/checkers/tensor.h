/* An operand seen as a matrix whose rows and columns each run over several of its axes, as the
 * patches of a convolution do. */
#pragma once

#include "ops/checkers/matrix.h"
#include "thread_pool.h"

#define KS_MAX_MERGED 3 /* axes that one index runs over */
#define KS_MAX_SPAN 512 /* of the rows, or the columns, that are read at a time */

/* Where a scalar lies, or how far apart two lie. */
typedef struct ks_offset {
    int64_t index;
    int64_t pixel[2]; /* down and across an image that has padding */
} ks_offset;

/* One index that counts through these axes, slowest first. */
typedef struct ks_axes {
    int count;
    int64_t extents[KS_MAX_MERGED];
    ks_offset steps[KS_MAX_MERGED];
} ks_axes;

/* Appends an axis as the fastest. One that continues the last is merged with it. */
void ks_add_axis(ks_axes *axes, int64_t extent, ks_offset step);

/* Scalars that are evenly spaced. */
typedef struct ks_run {
    ks_offset first, step;
    int64_t count;
} ks_run;

/* The first run of `range`, counted from `origin`. */
ks_run ks_first_run(const ks_axes *axes, ks_offset origin, ks_range range);

typedef struct ks_tensor {
    ks_dtype dtype;
    const void *buffer;
    ks_offset origin;
    int64_t image[2]; /* if not 0, the height and width outside of which all is 0 */
    ks_axes matrices, rows, columns;
} ks_tensor;

/* Where matrix number `matrix` begins. */
ks_offset ks_matrix_origin(const ks_tensor *tensor, int64_t matrix);

/* Whether such a tile is read faster column by column. */
bool ks_reads_by_columns(const ks_tensor *tensor, int64_t rows, int64_t columns);

/* Part of one matrix in f64: row-major, or column-major if that is faster. */
ks_matrix ks_read_tile(const ks_tensor *tensor, int64_t matrix, ks_range rows, ks_range columns,
                       double *memory);
