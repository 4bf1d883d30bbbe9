/* The caches of the pool's cores, and how to get past them. */
#pragma once

#include "thread_pool.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define KS_CACHE_LINE_BYTES 64

/* The most cache, of all levels, that one of these cores has to itself while all of them work. */
int64_t ks_cache_bytes_per_core(const ks_cpus *cpus);

/* Whether a kernel that moves this much on all the pool's cores is better off with ks_stream(). */
bool ks_outgrows_cache(double bytes);

/* Copies whole lines to an aligned place, neither reading that place first nor keeping it in the
 * cache. Arm cores do so by themselves. The thread must end its work with ks_stream_fence(). */
static inline void ks_stream(void *to, const void *from, int64_t lines)
{
#ifdef __x86_64__
    for (int64_t i = 0; i < lines * (KS_CACHE_LINE_BYTES / 16); i++)
        _mm_stream_si128((__m128i *)to + i, _mm_loadu_si128((const __m128i *)from + i));
#else
    memcpy(to, from, lines * KS_CACHE_LINE_BYTES);
#endif
}

static inline void ks_stream_fence(void)
{
#ifdef __x86_64__
    _mm_sfence();
#endif
}
