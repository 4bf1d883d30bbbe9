#include "ops/hard/peaks.h"

#define MOST_FLOPS 2e11 /* of a case's hard calls */
#define MOST_CALLS 128

int64_t ks_coprime(double from, int step, int64_t other)
{
    int64_t number = (int64_t)fmax(1, ceil(from));
    while (ks_gcd(number, other) > 1)
        number += step;
    return number;
}

void ks_add_peaks(ks_operand *input, int64_t period, double peak, bool sparse)
{
    input->pattern.period = period;
    input->pattern.phase = (input->count - 1) % period;
    input->pattern.peak = peak;
    input->pattern.sparse = sparse;
}

int ks_calls_to_cover(const ks_work *work, int64_t period, int64_t rows)
{
    double affordable = fmin(fmax(MOST_FLOPS / work->flop_count, 1), MOST_CALLS);
    return (int)fmin(ks_divide_up(period, rows), affordable);
}

/* The seed picks the order of the later calls, so that repeats add to each other's cover. */
void ks_move_peaks(ks_operand *input, int64_t rows, int64_t stride, int call)
{
    ks_pattern *pattern = &input->pattern;
    int64_t later = ks_divide_up(pattern->period, rows) - 1;
    if (call == 0 || later == 0)
        return;
    int64_t first = (int64_t)((ks_uniform(input->seed, 0, true) + 1) / 2 * later);
    __int128 shift = (__int128)(1 + (first + call) % later) * rows * stride;
    pattern->phase = (int64_t)((pattern->phase + shift) % pattern->period);
}

double ks_sparse_rms_factor(double terms, int64_t period)
{
    return KS_SPARSE_PEAK / KS_INPUT_RMS * sqrt(ceil(terms / period) / terms);
}
