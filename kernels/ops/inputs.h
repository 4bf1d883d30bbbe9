/* ks_input() in bulk, at the speed of the host's vector unit. */
#pragma once

#include <ksweep/plugin.h>

#include "ops/vector.h"

/* values[i] = ks_input(operand, first + i) */
void ks_inputs(const ks_operand *operand, int64_t first, int64_t count, double *values);

/* values[i] = ks_input(operand, first + i * stride) */
void ks_spaced_inputs(const ks_operand *operand, int64_t first, int64_t stride, int64_t count,
                      double *values);
