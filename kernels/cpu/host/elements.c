#include "cpu/host/elements.h"

#include "ops/vector.h"

typedef struct minifloat {
    int exponent_bits, fraction_bits;
} minifloat;

static const minifloat f16 = {5, 10}, bf16 = {8, 7}, fp8 = {4, 3};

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
};

KS_ALWAYS_INLINE uint32_t bits_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* For formats of less range than f32. */
KS_ALWAYS_INLINE uint32_t encode(minifloat format, float value)
{
    int bias = (1 << (format.exponent_bits - 1)) - 1;
    int32_t normal = (int32_t)(bits_of(fabsf(value)) >> (23 - format.fraction_bits)) -
                     ((127 - bias) << format.fraction_bits);
    /* Added to this, a subnormal's digits land in the lowest bits. */
    float anchor = 0x1p24f / (float)(1 << (bias + format.fraction_bits));
    uint32_t subnormal = bits_of(fabsf(value) + anchor) - bits_of(anchor);
    uint32_t is_normal = -(uint32_t)(normal >= 1 << format.fraction_bits);
    uint32_t sign = bits_of(value) >> 31 << (format.exponent_bits + format.fraction_bits);
    return sign | (normal & is_normal) | (subnormal & ~is_normal);
}

static double decode(minifloat format, uint32_t bits)
{
    int bias = (1 << (format.exponent_bits - 1)) - 1, one = 1 << format.fraction_bits;
    int exponent = (int)(bits >> format.fraction_bits) % (1 << format.exponent_bits);
    double magnitude = ldexp(bits % one + (exponent ? one : 0),
                             (exponent ? exponent : 1) - bias - format.fraction_bits);
    return bits >> (format.exponent_bits + format.fraction_bits) ? -magnitude : magnitude;
}

KS_VECTORISED static void store(ks_dtype dtype, void *restrict to, int64_t count,
                                const double *values)
{
    switch (dtype) {
    case KS_F64:
        memcpy(to, values, count * sizeof *values);
        break;
    case KS_F32:
    case KS_TF32:
        for (int64_t i = 0; i < count; i++)
            ((float *)to)[i] = (float)values[i];
        break;
    case KS_F16:
        for (int64_t i = 0; i < count; i++)
            ((uint16_t *)to)[i] = encode(f16, (float)values[i]);
        break;
    case KS_BF16:
        for (int64_t i = 0; i < count; i++)
            ((uint16_t *)to)[i] = bits_of((float)values[i]) >> 16;
        break;
    case KS_FP8:
        for (int64_t i = 0; i < count; i++)
            ((uint8_t *)to)[i] = encode(fp8, (float)values[i]);
        break;
    case KS_INT8:
        for (int64_t i = 0; i < count; i++)
            ((int8_t *)to)[i] = (int8_t)values[i];
        break;
    case KS_INT32:
        for (int64_t i = 0; i < count; i++)
            ((int32_t *)to)[i] = (int32_t)values[i];
    }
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
    if (is_bad(dtype, ks_dtype_bytes(dtype), buffer, index))
        return NAN;
    switch (dtype) {
    case KS_F64:
        return ((const double *)buffer)[index];
    case KS_F16:
        return decode(f16, ((const uint16_t *)buffer)[index]);
    case KS_BF16:
        return decode(bf16, ((const uint16_t *)buffer)[index]);
    case KS_FP8:
        return decode(fp8, ((const uint8_t *)buffer)[index]);
    case KS_INT8:
        return ((const int8_t *)buffer)[index];
    case KS_INT32:
        return ((const int32_t *)buffer)[index];
    default:
        return ((const float *)buffer)[index];
    }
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

uint64_t ks_digest_bytes(const void *buffer, int64_t first, int64_t count)
{
    const char *bytes = buffer;
    uint64_t sum = 0, word = 0;
    int64_t at = first, end = first + count;
    for (; at + 8 <= end; at += 8) {
        memcpy(&word, bytes + at, 8);
        sum += ks_digest_term(word, at / 8);
    }
    if (at == end)
        return sum;
    word = 0;
    memcpy(&word, bytes + at, end - at);
    return sum + ks_digest_term(word, at / 8);
}
