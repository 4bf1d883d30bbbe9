/* The f64 reference of a batch of Fourier transforms. */
#pragma once

#include <ksweep/plugin.h>

/* The extents of the transform from `input` to `output` as three axes, with leading ones of 1, so
 * that the halved axis is always the last. The operands' first axis is the batch. */
void ks_fft_three_axes(const ks_operand *input, const ks_operand *output, int64_t extents[3]);

/* The rest is as for ks_op.reference. */
ks_status ks_fft_reference(const ks_operand *input, const ks_operand *output, bool inverse,
                           const int64_t *indices, int64_t count, double *expected,
                           ks_message *why);
