/* Roots of unity, for Fourier transforms in f64. */
#pragma once

#include <complex.h>
#include <stdbool.h>
#include <stdint.h>

/* CMPLX(), which glibc does not give to Clang. */
static inline double complex ks_complex(double real, double imaginary)
{
    union {
        double parts[2];
        double complex whole;
    } z = {{real, imaginary}};
    return z.whole;
}

/* a * b, without the search for infinities that keeps C's own product out of vector code. */
static inline double complex ks_multiply(double complex a, double complex b)
{
    return ks_complex(creal(a) * creal(b) - cimag(a) * cimag(b),
                      creal(a) * cimag(b) + cimag(a) * creal(b));
}

/* exp(-2 pi i power / order), for 0 <= power < order */
double complex ks_exact_root(int64_t power, int64_t order);

/* The roots of one order, from two tables of about sqrt(order) entries each. */
typedef struct ks_roots {
    int64_t order;
    int fine_bits;
    double complex *fine, *coarse;
} ks_roots;

/* False if memory ran out. Clear the struct in either case. */
bool ks_roots_init(ks_roots *roots, int64_t order);
void ks_roots_clear(ks_roots *roots);

/* ks_exact_root(), within a few roundoffs. */
static inline double complex ks_root(const ks_roots *roots, int64_t power)
{
    int64_t coarse = power >> roots->fine_bits;
    return ks_multiply(roots->coarse[coarse], roots->fine[power - (coarse << roots->fine_bits)]);
}

/* The same for the power a * b, of any size. */
static inline double complex ks_root_of_product(const ks_roots *roots, int64_t a, int64_t b)
{
    return ks_root(roots, (int64_t)((__int128)a * b % roots->order));
}
