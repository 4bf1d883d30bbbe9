/* Forward discrete Fourier transforms of any length in f64, owing nothing to a measured library. */
#pragma once

#include <complex.h>
#include <ksweep/plugin.h>

/* An array of outer x length x inner points, whose middle axis is transformed. The result ends up
 * in `points`, which may have changed places with `spare`. */
typedef struct ks_signals {
    double complex *points, *spare;
    int64_t outer, inner;
} ks_signals;

typedef struct ks_dft ks_dft;

/* NULL if memory ran out. Both this and ks_dft_apply() use the check's threads. */
ks_dft *ks_dft_create(ks_check *check, int64_t length);
void ks_dft_destroy(ks_dft *dft);

/* The length that both arrays must have room for. */
int64_t ks_dft_room(int64_t length);

void ks_dft_apply(ks_check *check, const ks_dft *dft, ks_signals *signals);
