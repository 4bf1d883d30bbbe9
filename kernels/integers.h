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

static inline int64_t ks_gcd(int64_t a, int64_t b)
{
    return b > 0 ? ks_gcd(b, a % b) : a;
}
