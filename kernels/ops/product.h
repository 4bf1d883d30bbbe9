/* The f64 reference and the tolerance of every op whose outputs are dot products of two inputs.
 *
 * The output is `groups` matrices. An element is the dot product of a line of the left input,
 * chosen by its row, with a line of the right one, chosen by its column. A line is `taps` runs of
 * `depth` evenly spaced scalars. */
#pragma once

#include <ksweep/plugin.h>

#define KS_PADDING (-1) /* the start of a run of zeros */

typedef struct ks_place {
    int64_t group, row, column;
} ks_place;

typedef struct ks_factor {
    const ks_operand *operand;
    int64_t stride; /* within a run */
    int64_t (*start)(const void *shape, int64_t group, int64_t line, int64_t tap);
} ks_factor;

typedef struct ks_product {
    const void *shape;
    int64_t groups, rows, columns, taps, depth;
    ks_factor left, right;
    /* Each is the other's inverse. The index rises with the row and with the column. */
    int64_t (*index_of)(const void *shape, ks_place place);
    ks_place (*place_of)(const void *shape, int64_t index);
} ks_product;

/* As ks_op.reference. */
ks_status ks_product_reference(const ks_product *product, const int64_t *indices, int64_t count,
                               double *expected, ks_message *why);

/* For sums of `length` products whose result is rounded to the output's type `roundings` times. */
double ks_dot_tolerance(ks_dtype dtype, double length, int roundings);

/* The type of the output, for inputs of `dtype`. */
static inline ks_dtype ks_product_dtype(ks_dtype dtype)
{
    return dtype == KS_FP8 ? KS_BF16 : dtype == KS_INT8 ? KS_INT32 : dtype;
}
