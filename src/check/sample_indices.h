/* Chooses the output elements that meet the reference. */
#pragma once

#include <glib.h>
#include <ksweep/plugin.h>

/* Ascending, distinct int64_t indices: every corner, one on each face, and random ones for as
 * long as the reference stays within `budget`. All of a small output. */
GArray *ks_sample_indices(const ks_operand *output, double budget, uint64_t seed);
