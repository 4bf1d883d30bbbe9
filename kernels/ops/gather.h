/* gather: out[i] = table[places[i]], for `reads` places of int32.
 *
 * With `dependent` the table is of int32 too, and there is one place, the start. One thread does
 *     place = table[place]; sum += place;
 * `reads` times. The output is the last place and the sum's low 31 bits. The places are those of
 * the first scalar of each line of 64 bytes, and make one cycle through all the lines. */
#pragma once

#include <ksweep/plugin.h>

enum { KS_GATHER_TABLE, KS_GATHER_PLACES, KS_GATHER_OUT };

#define KS_GATHER_LINE_BYTES 64
#define KS_LONGEST_CHAIN (1 << 23) /* reads, whose lines outgrow any cache */

typedef struct ks_gather_shape {
    int64_t bytes, reads;
    bool dependent;
} ks_gather_shape;

/* Every call reads the same places, so too few would stay in a cache that the table does not fit.
 * The least hide a launch; the most touch 512 MiB of lines in a chain, and 4 GiB otherwise. */
static inline int64_t ks_usual_reads(int64_t bytes, bool dependent)
{
    double lines = floor((double)bytes / KS_GATHER_LINE_BYTES);
    return (int64_t)(dependent ? fmin(fmax(lines, 0x1p18), KS_LONGEST_CHAIN)
                               : fmin(fmax(4 * lines, 0x1p22), 0x1p26));
}

static inline ks_gather_shape ks_gather_shape_of(const ks_problem *problem)
{
    ks_gather_shape shape;
    shape.bytes = ks_int(&problem->params, "bytes");
    shape.reads = ks_int(&problem->params, "reads");
    shape.dependent = ks_int(&problem->params, "dependent");
    if (shape.reads == 0)
        shape.reads = ks_usual_reads(shape.bytes, shape.dependent);
    return shape;
}

/* The whole of a dependent call. The sum is no part of the chain, so it costs no time. */
KS_INLINE void ks_follow_chain(const int32_t *table, const int32_t *start, int64_t reads,
                               int32_t *out)
{
    uint32_t place = (uint32_t)*start, sum = 0;
    for (int64_t i = 0; i < reads; i++) {
        place = (uint32_t)table[place];
        sum += place;
    }
    out[0] = (int32_t)place;
    out[1] = (int32_t)(sum & INT32_MAX);
}
