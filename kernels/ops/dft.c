/* Radix 2 for powers of two; other lengths become a convolution of such a size (Bluestein). */
#include "ops/dft.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct ks_dft {
    int64_t length, padded;
    double complex *twiddles; /* those of a stage of size 2h start at h */
    double complex *work;
    double complex *filter; /* the conjugate chirp's spectrum; NULL for a power of two */
    ks_roots chirp_roots;
};

static double complex exact_root(int64_t power, int64_t order)
{
    double angle = -2 * M_PI * ((double)(2 * power > order ? power - order : power) / order);
    return cos(angle) + sin(angle) * I;
}

bool ks_roots_init(ks_roots *roots, int64_t order)
{
    int bits = 0;
    while (order >> bits >> bits > 1)
        bits++;
    int64_t fine_count = (int64_t)1 << bits, coarse_count = (order >> bits) + 1;
    *roots = (ks_roots){order, bits, malloc((fine_count + coarse_count) * sizeof(double complex))};
    if (!roots->fine)
        return false;
    roots->coarse = roots->fine + fine_count;
    for (int64_t i = 0; i < fine_count; i++)
        roots->fine[i] = exact_root(i, order);
    for (int64_t i = 0; i < coarse_count; i++)
        roots->coarse[i] = exact_root(i << bits, order);
    return true;
}

void ks_roots_clear(ks_roots *roots)
{
    free(roots->fine);
}

/* The forward transform, leaving its result in bit-reversed order. */
static void split(double complex *x, int64_t size, const double complex *twiddles)
{
    int64_t half = size / 2;
    for (int64_t i = 0; i < half; i++) {
        double complex difference = x[i] - x[half + i];
        x[i] += x[half + i];
        x[half + i] = difference * twiddles[half + i];
    }
    if (half > 1) {
        split(x, half, twiddles);
        split(x + half, half, twiddles);
    }
}

/* Undoes split(), but for a factor of `size`. */
static void merge(double complex *x, int64_t size, const double complex *twiddles)
{
    int64_t half = size / 2;
    if (half > 1) {
        merge(x, half, twiddles);
        merge(x + half, half, twiddles);
    }
    for (int64_t i = 0; i < half; i++) {
        double complex turned = x[half + i] * conj(twiddles[half + i]);
        x[half + i] = x[i] - turned;
        x[i] += turned;
    }
}

static bool make_twiddles(ks_dft *dft)
{
    ks_roots roots;
    dft->twiddles = malloc(dft->padded * sizeof *dft->twiddles);
    bool made = ks_roots_init(&roots, dft->padded) && dft->twiddles;
    for (int64_t half = 1; made && half < dft->padded; half *= 2)
        for (int64_t i = 0, step = dft->padded / 2 / half; i < half; i++)
            dft->twiddles[half + i] = ks_root(&roots, i * step);
    ks_roots_clear(&roots);
    return made;
}

static double complex chirp(const ks_dft *dft, int64_t i)
{
    return ks_root_of_product(&dft->chirp_roots, i, i);
}

static bool make_filter(ks_dft *dft)
{
    dft->filter = calloc(dft->padded, sizeof *dft->filter);
    if (!dft->filter || !ks_roots_init(&dft->chirp_roots, 2 * dft->length))
        return false;
    for (int64_t i = 0; i < dft->length; i++)
        dft->filter[i] = dft->filter[i ? dft->padded - i : 0] = conj(chirp(dft, i)) / dft->padded;
    split(dft->filter, dft->padded, dft->twiddles);
    return true;
}

ks_dft *ks_dft_create(int64_t length)
{
    ks_dft *dft = calloc(1, sizeof *dft);
    if (!dft)
        return NULL;
    bool power_of_two = (length & (length - 1)) == 0;
    dft->length = length;
    for (dft->padded = 1; dft->padded < (power_of_two ? length : 2 * length);)
        dft->padded *= 2;
    dft->work = malloc(dft->padded * sizeof *dft->work);
    if (dft->work && make_twiddles(dft) && (power_of_two || make_filter(dft)))
        return dft;
    ks_dft_destroy(dft);
    return NULL;
}

void ks_dft_destroy(ks_dft *dft)
{
    if (!dft)
        return;
    ks_roots_clear(&dft->chirp_roots);
    free(dft->filter);
    free(dft->work);
    free(dft->twiddles);
    free(dft);
}

static void apply_radix2(ks_dft *dft, double complex *points, int64_t stride)
{
    for (int64_t i = 0; i < dft->length; i++)
        dft->work[i] = points[i * stride];
    split(dft->work, dft->length, dft->twiddles);
    for (int64_t i = 0, reversed = 0; i < dft->length; i++) {
        points[i * stride] = dft->work[reversed];
        int64_t bit = dft->length / 2;
        for (; reversed & bit; bit /= 2)
            reversed ^= bit;
        reversed |= bit;
    }
}

static void apply_bluestein(ks_dft *dft, double complex *points, int64_t stride)
{
    for (int64_t i = 0; i < dft->length; i++)
        dft->work[i] = points[i * stride] * chirp(dft, i);
    memset(dft->work + dft->length, 0, (dft->padded - dft->length) * sizeof *dft->work);
    split(dft->work, dft->padded, dft->twiddles);
    for (int64_t i = 0; i < dft->padded; i++)
        dft->work[i] *= dft->filter[i];
    merge(dft->work, dft->padded, dft->twiddles);
    for (int64_t i = 0; i < dft->length; i++)
        points[i * stride] = dft->work[i] * chirp(dft, i);
}

void ks_dft_apply(ks_dft *dft, double complex *points, int64_t stride)
{
    if (dft->filter)
        apply_bluestein(dft, points, stride);
    else
        apply_radix2(dft, points, stride);
}
