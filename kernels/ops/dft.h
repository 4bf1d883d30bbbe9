/* Forward discrete Fourier transforms of any length in f64, owing nothing to a measured library. */
#pragma once

#include <complex.h>
#include <stdbool.h>
#include <stdint.h>

/* The roots of unity of one order, from two tables of about sqrt(order) entries each. */
typedef struct ks_roots {
    int64_t order;
    int fine_bits;
    double complex *fine, *coarse;
} ks_roots;

/* False if memory ran out. Clear the struct in either case. */
bool ks_roots_init(ks_roots *roots, int64_t order);
void ks_roots_clear(ks_roots *roots);

/* exp(-2 pi i power / order), for 0 <= power < order */
static inline double complex ks_root(const ks_roots *roots, int64_t power)
{
    int64_t coarse = power >> roots->fine_bits;
    return roots->coarse[coarse] * roots->fine[power - (coarse << roots->fine_bits)];
}

/* The same for the power a * b, of any size. */
static inline double complex ks_root_of_product(const ks_roots *roots, int64_t a, int64_t b)
{
    return ks_root(roots, (int64_t)((__int128)a * b % roots->order));
}

typedef struct ks_dft ks_dft;

/* NULL if memory ran out. */
ks_dft *ks_dft_create(int64_t length);
void ks_dft_destroy(ks_dft *dft);

/* Transforms `length` points that are `stride` apart, in place, in O(length log length). */
void ks_dft_apply(ks_dft *dft, double complex *points, int64_t stride);
