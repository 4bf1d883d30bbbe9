#include "ops/roots.h"

#include <math.h>
#include <stdlib.h>

double complex ks_exact_root(int64_t power, int64_t order)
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
        roots->fine[i] = ks_exact_root(i, order);
    for (int64_t i = 0; i < coarse_count; i++)
        roots->coarse[i] = ks_exact_root(i << bits, order);
    return true;
}

void ks_roots_clear(ks_roots *roots)
{
    free(roots->fine);
}
