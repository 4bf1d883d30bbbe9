#include "cpu/host/elements.h"

#include "ops/vector.h"

/* An element is bad if its bits under the mask equal the pattern. */
static const struct {
    uint64_t mask, pattern;
} bad_bits[] = {
    [KS_F64] = {0x7ffULL << 52, 0x7ffULL << 52},
    [KS_F32] = {0x7f800000, 0x7f800000},
    [KS_TF32] = {0x7f800000, 0x7f800000},
    [KS_F16] = {0x7c00, 0x7c00},
    [KS_BF16] = {0x7f80, 0x7f80},
    [KS_FP8] = {0x7f, 0x7f},
    [KS_INT8] = {0xff, 0x80},
    [KS_INT32] = {0xffffffff, 0x80808080},
    [KS_INT64] = {UINT64_MAX, 0x8080808080808080},
    [KS_UINT8] = {0xff, 0x80},
    [KS_MASK] = {0xff, 0x80},
};

KS_ALWAYS_INLINE void store_as(ks_dtype dtype, void *restrict to, int64_t count,
                               const double *values)
{
    for (int64_t i = 0; i < count; i++)
        ks_store(dtype, to, i, values[i]);
}

KS_VECTORISED static void store(ks_dtype dtype, void *to, int64_t count, const double *values)
{
    if (dtype > KS_INT32)
        store_as(dtype, to, count, values);
    else
        KS_WITH_CONSTANT_DTYPE(store_as, dtype, to, count, values);
}

void ks_store_elements(ks_dtype dtype, void *buffer, int64_t first, int64_t count,
                       const double *values)
{
    store(dtype, (char *)buffer + first * ks_dtype_bytes(dtype), count, values);
}

KS_ALWAYS_INLINE bool is_bad(ks_dtype dtype, int64_t bytes, const void *buffer, int64_t index)
{
    uint64_t mask = bad_bits[dtype].mask, pattern = bad_bits[dtype].pattern;
    if (bytes == 8)
        return (((const uint64_t *)buffer)[index] & mask) == pattern;
    if (bytes == 4)
        return (((const uint32_t *)buffer)[index] & (uint32_t)mask) == (uint32_t)pattern;
    if (bytes == 2)
        return (((const uint16_t *)buffer)[index] & (uint16_t)mask) == (uint16_t)pattern;
    return (((const uint8_t *)buffer)[index] & (uint8_t)mask) == (uint8_t)pattern;
}

double ks_load_element(ks_dtype dtype, const void *buffer, int64_t index)
{
    return is_bad(dtype, ks_dtype_bytes(dtype), buffer, index) ? NAN
                                                               : ks_load(dtype, buffer, index);
}

KS_ALWAYS_INLINE int64_t count_sized(ks_dtype dtype, int64_t bytes, const void *buffer,
                                     int64_t count)
{
    int64_t bad = 0;
    for (int64_t i = 0; i < count; i++)
        bad += is_bad(dtype, bytes, buffer, i);
    return bad;
}

KS_VECTORISED static int64_t count_bad(ks_dtype dtype, const void *buffer, int64_t count)
{
    switch (ks_dtype_bytes(dtype)) {
    case 8:
        return count_sized(dtype, 8, buffer, count);
    case 4:
        return count_sized(dtype, 4, buffer, count);
    case 2:
        return count_sized(dtype, 2, buffer, count);
    default:
        return count_sized(dtype, 1, buffer, count);
    }
}

int64_t ks_count_bad_elements(ks_dtype dtype, const void *buffer, int64_t first, int64_t count)
{
    return count_bad(dtype, (const char *)buffer + first * ks_dtype_bytes(dtype), count);
}

void ks_compare_elements(ks_dtype dtype, const void *buffer, const void *other, int64_t count,
                         ks_difference *difference)
{
    int64_t bytes = ks_dtype_bytes(dtype);
    for (int64_t i = 0; i < count; i++) {
        if (memcmp((const char *)buffer + i * bytes, (const char *)other + i * bytes, bytes) == 0)
            continue;
        double apart = fabs(ks_load_element(dtype, buffer, i) - ks_load_element(dtype, other, i));
        difference->largest = fmax(difference->largest, isnan(apart) ? INFINITY : apart);
        if (difference->count++ == 0)
            difference->first = i;
    }
}

/* ks_digest_term() multiplies the index by `step`. Vector units are faster at adding it up. */
KS_VECTORISED static uint64_t digest_words(const char *bytes, int64_t first, int64_t count)
{
    const uint64_t step = 0x9e3779b97f4a7c15ULL;
    uint64_t sum = 0, product = first * step;
    for (int64_t i = first; i < first + count; i++, product += step) {
        uint64_t word;
        memcpy(&word, bytes + 8 * i, 8);
        sum += ks_digest_term(word + product, 0);
    }
    return sum;
}

uint64_t ks_digest_bytes(const void *buffer, int64_t first, int64_t count)
{
    uint64_t sum = digest_words(buffer, first / 8, count / 8), word = 0;
    int64_t rest = count % 8, at = first + count - rest;
    if (rest == 0)
        return sum;
    memcpy(&word, (const char *)buffer + at, rest);
    return sum + ks_digest_term(word, at / 8);
}
