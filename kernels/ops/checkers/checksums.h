/* Checksums over blocks of an output. A block of 1 stands for none: the elements themselves. */
#pragma once

#include <ksweep/plugin.h>

#include "ops/checkers/matrix.h"

/* A sound kernel's rounding, summed over so many elements, seldom passes one element's limit. */
#define KS_BLOCK 32

/* The block for an axis of this extent: a power of two up to KS_BLOCK. It is 1 where a twin of so
 * many multiply-adds is cheap, or the check asks for one. */
int64_t ks_choose_block(const ks_check *check, int64_t extent, double twin_cost);

/* Of a block's member. None is below 1 in size, so a bad element moves its checksum by at least its
 * error. No two are alike, so swapped elements do not cancel. The signs keep the sum of any
 * neighbours above 0.2 in size, so neither do equal errors. */
static inline double ks_weight(int64_t block, int64_t member)
{
    double size = 1 + (double)(member * 13 % KS_BLOCK) / (2 * KS_BLOCK);
    return block == 1 ? 1 : 0xac42440bU >> member & 1 ? -size : size;
}

/* Adds the checksum of each block of the rows of `from` to a row of `sums`, which is row-major. */
void ks_add_checksums(ks_matrix sums, ks_matrix from, int64_t block);

static inline bool ks_checksum_clears(const ks_comparison *comparison, double got, double expected)
{
    return fabs(got - expected) <= comparison->allowed_error;
}
