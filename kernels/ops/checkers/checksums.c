#include "ops/checkers/checksums.h"

#include "integers.h"

#define CHEAP_TWIN 1e7 /* multiply-adds: about a millisecond */

/* A lost term gives all of a block's checksums the same factor, which by chance may be small. */
#define FEWEST_BLOCKS 8

int64_t ks_choose_block(const ks_check *check, int64_t extent, double twin_cost)
{
    int64_t block = check->exact || twin_cost < CHEAP_TWIN ? 1 : KS_BLOCK;
    while (block > 1 && block * FEWEST_BLOCKS > extent)
        block /= 2;
    return block;
}

void ks_add_checksums(ks_matrix sums, ks_matrix from, int64_t block)
{
    if (block == 1) {
        for (int64_t row = 0; row < from.rows; row++)
            for (int64_t column = 0; column < from.columns; column++)
                ks_at(sums, row, 0)[column] += *ks_at(from, row, column);
        return;
    }
    double weights[KS_BLOCK];
#pragma GCC unroll 32
    for (int i = 0; i < KS_BLOCK; i++)
        weights[i] = ks_weight(KS_BLOCK, i);
    for (int64_t row = 0; row < from.rows; row += block) {
        int64_t count = ks_min(block, from.rows - row);
        ks_add_product(ks_rows(sums, row / block, 1), ks_matrix_in(weights, 1, count),
                       ks_rows(from, row, count));
    }
}
