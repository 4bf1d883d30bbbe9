/* Arithmetic on sizes. */
#pragma once

#include <stdint.h>

static inline int64_t ks_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t ks_divide_up(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}
