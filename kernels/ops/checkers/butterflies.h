/* Short forward Fourier transforms, four at a time in the lanes of a vector. */
#pragma once

#include <complex.h>
#include <stdint.h>

#define KS_LANES 4
#define KS_MAX_SHORT 1024 /* points */
#define KS_MAX_RADIX 127  /* of the length's prime factors */

typedef double ks_lanes __attribute__((vector_size(KS_LANES * sizeof(double)), aligned(32)));

typedef struct ks_points {
    ks_lanes real, imaginary;
} ks_points;

/* roots[i] is exp(-2 pi i / length). Returns `points` or `spare`, whichever holds the result. */
ks_points *ks_transform_short(int64_t length, const double complex *roots, ks_points *points,
                              ks_points *spare);

int64_t ks_least_factor(int64_t number);
