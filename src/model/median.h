#pragma once

#include <stdint.h>

/* Of at least one value. Leaves them in ascending order. */
double ks_sort_for_median(double *values, int64_t count);
