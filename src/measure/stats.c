#include "measure/stats.h"

#include <math.h>

#include "model/median.h"

#define FIRST_LOOK 8   /* the fewest samples that have a 99% interval: their whole range */
#define SECOND_LOOK 12 /* the fewest whose interval leaves out both extremes */
#define BLOCKS 6
#define STUDENT_95 2.571 /* for BLOCKS - 1 degrees of freedom */
#define STUDENT_99 4.032
#define STRAY_TO_MARGIN 1.3 /* gives 95% for independent samples, as test_stats.c counts */

static double mean_of(const double *values, int64_t count)
{
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += values[i];
    return sum / count;
}

static double stddev_of(const double *values, int64_t count)
{
    double mean = mean_of(values, count), squares = 0;
    for (int64_t i = 0; i < count; i++)
        squares += (values[i] - mean) * (values[i] - mean);
    return count > 1 ? sqrt(squares / (count - 1)) : NAN;
}

/* How many of the smallest samples can be left out of an interval that misses the median with
 * chance `miss` at most; -1 where even the whole range would miss too often. */
static int64_t samples_outside(int64_t count, double miss)
{
    double log_chance = -count * G_LN2, tail = exp(log_chance);
    int64_t below = 0;
    for (; 2 * tail <= miss; below++) {
        log_chance += log((double)(count - below) / (below + 1));
        tail += exp(log_chance);
    }
    return below - 1;
}

/* The standard error of the median, judged by consecutive blocks. Sorts within each block. */
static double block_error(double *samples, int64_t count)
{
    if (count / BLOCKS < 2)
        return 0;
    double medians[BLOCKS];
    for (int block = 0; block < BLOCKS; block++) {
        int64_t start = count * block / BLOCKS, end = count * (block + 1) / BLOCKS;
        medians[block] = ks_sort_for_median(samples + start, end - start);
    }
    return stddev_of(medians, BLOCKS) / sqrt(BLOCKS);
}

/* Sorts within each half. */
static double drift_of(double *samples, int64_t count)
{
    if (count < FIRST_LOOK)
        return 0;
    return ks_sort_for_median(samples + count / 2, count - count / 2) -
           ks_sort_for_median(samples, count / 2);
}

static void bound(const double *sorted, int64_t count, double miss, double median, double margin,
                  double *low, double *high)
{
    int64_t outside = samples_outside(count, miss);
    if (outside < 0) {
        *low = *high = NAN;
        return;
    }
    *low = fmax(sorted[0], fmin(sorted[outside], median - margin));
    *high = fmin(sorted[count - 1], fmax(sorted[count - 1 - outside], median + margin));
}

KsSummary ks_summarise(const double *samples, int64_t count)
{
    g_autofree double *sorted = g_memdup2(samples, count * sizeof *samples);
    double error = block_error(sorted, count);
    double drift = drift_of(sorted, count);
    KsSummary summary = {.median = ks_sort_for_median(sorted, count),
                         .drift = drift,
                         .mean = mean_of(samples, count),
                         .stddev = stddev_of(samples, count)};
    summary.min = sorted[0];
    summary.max = sorted[count - 1];
    bound(sorted, count, 0.05, summary.median, STUDENT_95 * error, &summary.low, &summary.high);
    bound(sorted, count, 0.01, summary.median, STUDENT_99 * error, &summary.sure_low,
          &summary.sure_high);
    return summary;
}

static gboolean is_tight(double low, double median, double high, double precision)
{
    return low >= median * (1 - precision) && high <= median * (1 + precision);
}

gboolean ks_summary_converged(const KsSummary *summary, double precision)
{
    return is_tight(summary->low, summary->median, summary->high, precision) &&
           fabs(summary->drift) <= precision * summary->median;
}

gboolean ks_summary_may_stop(const KsSummary *summary, double precision)
{
    return is_tight(summary->sure_low, summary->median, summary->sure_high, precision) &&
           2 * fabs(summary->drift) <= precision * summary->median;
}

double ks_margin_of_mean(const double *samples, int64_t count, double duration_s)
{
    if (count < BLOCKS)
        return NAN;
    double seconds = floor(duration_s + 0.1);
    int64_t length = llround(count * (seconds < 2 ? 0.5 : floor(seconds / 2) / duration_s));
    double mean = mean_of(samples, count), sum = 0, stray = 0;
    for (int64_t i = 0; i < count; i++) {
        sum += samples[i] - (i < length ? 0 : samples[i - length]);
        if (i + 1 >= length)
            stray = fmax(stray, fabs(sum / length - mean));
    }
    return STRAY_TO_MARGIN * stray;
}

int64_t ks_next_look(int64_t count)
{
    return count < FIRST_LOOK ? FIRST_LOOK : MAX(SECOND_LOOK, count + count / 3);
}
