/* Chooses the output elements that meet the reference. */
#pragma once

#include <glib.h>
#include <ksweep/plugin.h>

/* Ascending, distinct int64_t indices: every corner, a place on each face, and random ones for as
 * long as the reference stays cheap. All of a small output. */
GArray *ks_places_choose(const ks_operand *output, uint64_t seed);
