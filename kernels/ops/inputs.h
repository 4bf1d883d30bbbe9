/* ks_input() in bulk, at the speed of the host's vector unit. */
#ifndef KSWEEP_OPS_INPUTS_H
#define KSWEEP_OPS_INPUTS_H

#include <ksweep/plugin.h>

/* Compiles a static function for several instruction sets, of which the loader picks the best.
 * Arm needs none: NEON is part of its baseline. */
#if defined(__x86_64__) && !defined(__clang__) && __GNUC__ >= 12
#define KS_VECTORISED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#elif defined(__x86_64__)
#define KS_VECTORISED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define KS_VECTORISED
#endif

/* For helpers of a KS_VECTORISED function, which would otherwise be left at the baseline. */
#define KS_ALWAYS_INLINE static inline __attribute__((always_inline))

static inline int64_t ks_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* values[i] = ks_input(operand, first + i * stride) */
void ks_inputs(const ks_operand *operand, int64_t first, int64_t stride, int64_t count,
               double *values);

#endif
