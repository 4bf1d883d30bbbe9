/* Inputs with evenly spaced peaks. A sum that has few large terms shows the loss of any of them.
 * Sums that are next to each other get the peaks at other terms, and so do further calls. */
#pragma once

#include "ops/ops.h"

#define KS_SPARSE_PEAK 0.5 /* every type holds it */

/* Fewer peaks than this in a line, and no simple fraction, so that no shape falls in step. */
#define KS_PEAKS_IN_LINE 2.618

/* The nearest number to `from`, going by `step`, that has no factor in common with `other`. A
 * period that has none with an operand's count meets every remainder along each axis. */
int64_t ks_coprime(double from, int step, int64_t other);

/* The input's last scalar is one of them. */
void ks_add_peaks(ks_operand *input, int64_t period, double peak, bool sparse);

/* How many calls put a peak on every term, if a call does so for `rows` remainders. Fewer, where
 * so many would take long. */
int ks_calls_to_cover(const ks_work *work, int64_t period, int64_t rows);

/* Moves the peaks for one of those calls. Rows are `stride` scalars apart. */
void ks_move_peaks(ks_operand *input, int64_t rows, int64_t stride, int call);

/* What a sparse factor of this period makes of the RMS of a sum of `terms`. */
double ks_sparse_rms_factor(double terms, int64_t period);
