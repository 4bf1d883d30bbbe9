/* The f64 reference and the tolerance of every op whose outputs are dot products of two inputs. */
#pragma once

#include <ksweep/plugin.h>

/* Evenly spaced scalars of an input. */
typedef struct ks_factor {
    const ks_operand *operand;
    int64_t first, stride;
} ks_factor;

double ks_dot_product(ks_factor left, ks_factor right, int64_t length);

/* For sums of `length` products whose result is rounded to the output's type `roundings` times. */
double ks_dot_tolerance(ks_dtype dtype, double length, int roundings);

/* The type of the output, for inputs of `dtype`. */
static inline ks_dtype ks_product_dtype(ks_dtype dtype)
{
    return dtype == KS_FP8 ? KS_BF16 : dtype == KS_INT8 ? KS_INT32 : dtype;
}
