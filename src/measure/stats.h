/* What a series of samples says about its median or its mean. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    double median, mean, min, max, stddev;
    double low, high;           /* the median's 95% interval; NaN under 6 samples */
    double sure_low, sure_high; /* its 99% interval; NaN under 8 */
    double drift; /* from the first half's median to the second's; 0 under 8 samples */
} KsSummary;

/* `samples` are in the order taken, at least one. An interval is the wider of two: one from order
 * statistics, which holds for any distribution, and one from the medians of consecutive blocks,
 * which stays wide while the series drifts. */
KsSummary ks_summarise(const double *samples, int64_t count);

/* Whether the drift and both ends of the 95% interval lie within `precision` of the median. */
gboolean ks_summary_converged(const KsSummary *summary, double precision);

/* The same of twice the drift and the 99% interval. Looking again and again for a tight 95%
 * interval would find one by luck, so sampling stops early only on this. */
gboolean ks_summary_may_stop(const KsSummary *summary, double precision);

/* Half the width of the mean's 95% interval, for samples that span `duration_s` and may swing once
 * a second; NaN under 6 samples. It is judged by how far the mean of any stretch of half as many
 * whole seconds strays from it, so it stays wide while the series drifts. */
double ks_margin_of_mean(const double *samples, int64_t count, double duration_s);

/* The count at which to look next. Few looks keep both their cost and their luck small. */
int64_t ks_next_look(int64_t count);
