/* Host code for the best instruction set of the CPU that it runs on. */
#pragma once

/* KS_VECTORISED compiles a static function several times, and the loader picks one.
 * Arm needs no choice: NEON is part of its baseline. */
#if defined(__x86_64__) && !defined(__clang__) && __GNUC__ >= 12
#define KS_WIDEST "x86-64-v4"
#define KS_WIDE "x86-64-v3"
#define KS_VECTORISED __attribute__((target_clones("arch=" KS_WIDEST, "arch=" KS_WIDE, "default")))
#elif defined(__x86_64__)
#define KS_WIDEST "avx512f"
#define KS_WIDE "avx2"
#define KS_VECTORISED __attribute__((target_clones(KS_WIDEST, KS_WIDE, "default")))
#else
#define KS_VECTORISED
#endif

/* For helpers of a KS_VECTORISED function, which would otherwise be left at the baseline. */
#define KS_ALWAYS_INLINE static inline __attribute__((always_inline))

/* function(dtype, ...), inlined once for each way of storing a type up to KS_INT32, so that its
 * loops have no branch. */
#define KS_WITH_CONSTANT_DTYPE(function, dtype, ...)                                               \
    ((dtype) == KS_F64     ? function(KS_F64, __VA_ARGS__)                                         \
     : (dtype) == KS_F16   ? function(KS_F16, __VA_ARGS__)                                         \
     : (dtype) == KS_BF16  ? function(KS_BF16, __VA_ARGS__)                                        \
     : (dtype) == KS_FP8   ? function(KS_FP8, __VA_ARGS__)                                         \
     : (dtype) == KS_INT8  ? function(KS_INT8, __VA_ARGS__)                                        \
     : (dtype) == KS_INT32 ? function(KS_INT32, __VA_ARGS__)                                       \
                           : function(KS_F32, __VA_ARGS__))

/* Whether the loader picks the one with vectors of 64 bytes. */
static inline int ks_has_widest_vectors(void)
{
#ifdef __x86_64__
    return __builtin_cpu_supports(KS_WIDEST);
#else
    return 0;
#endif
}

/* The one that the loader picks. */
static inline const char *ks_instruction_set(void)
{
#ifdef __x86_64__
    return __builtin_cpu_supports(KS_WIDEST) ? "AVX-512"
           : __builtin_cpu_supports(KS_WIDE) ? "AVX2"
                                             : "SSE2";
#elif defined(__aarch64__)
    return "NEON";
#else
    return "baseline";
#endif
}
