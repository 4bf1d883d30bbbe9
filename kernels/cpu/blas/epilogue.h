/* What follows a product: passes over a block of f32 or f64. */
#pragma once

#include <ksweep/plugin.h>

typedef struct ks_block {
    ks_dtype dtype;
    void *data;
    int64_t rows, columns, ld;
} ks_block;

/* Adds bias[column], unless `bias` is NULL, and then applies the ReLU if asked: in one pass. */
void ks_add_column_bias(ks_block block, const void *bias, bool relu);

/* Adds bias[row]. */
void ks_add_row_bias(ks_block block, const void *bias);
