/* copy and the collectives. */
#include "ops/copy.h"

#include "ops/checkers/checkers.h"
#include "ops/checkers/pieces.h"
#include "ops/checkers/scalars.h"
#include "ops/inputs.h"
#include "ops/sources.h"

#define PIECE (64 << 10) /* scalars */

static void check_copied(ks_check *check, const void *context, int64_t piece, void *memory)
{
    const ks_operand *source = check->work->operands[KS_COPY_SOURCE];
    const char *from = check->operands[KS_COPY_SOURCE], *to = check->operands[KS_COPY_DESTINATION];
    ks_range mine = ks_piece(source->count, PIECE, piece);
    int64_t bytes = ks_dtype_bytes(source->dtype);
    if (memcmp(from + mine.first * bytes, to + mine.first * bytes, mine.count * bytes) == 0) {
        check->comparisons[KS_COPY_DESTINATION].checked += mine.count;
        return;
    }
    ks_read_run(check, KS_COPY_SOURCE, mine.first, 1, mine.count, memory);
    ks_compare_run(check, KS_COPY_DESTINATION, mine.first, 1, mine.count, memory);
}

ks_status ks_check_copy(ks_check *check)
{
    int64_t count = check->work->operands[KS_COPY_SOURCE]->count;
    return ks_check_pieces(check, (ks_pieces){ks_divide_up(count, PIECE), count,
                                              PIECE * sizeof(double), NULL, check_copied});
}

/* What the other members sent is made again from their seeds. */
static void check_received(ks_check *check, const void *context, int64_t piece, void *memory)
{
    const ks_sources *sources = context;
    ks_range mine = ks_piece(check->work->operands[KS_COLLECTIVE_RECEIVE]->count, PIECE, piece);
    for (int64_t index = mine.first, count, end = index + mine.count; index < end; index += count) {
        int64_t turn = index / sources->share, within = index % sources->share;
        count = ks_min(KS_RUN, ks_min(end - index, sources->share - within));
        double sums[KS_RUN] = {0}, sent[KS_RUN];
        for (int sender = 0; sender < sources->summed; sender++) {
            ks_operand input = {.dtype = sources->dtype, .seed = sources->seed + turn + sender};
            ks_inputs(&input, sources->first + within, count, sent);
            for (int64_t i = 0; i < count; i++)
                sums[i] += sent[i];
        }
        ks_compare_run(check, KS_COLLECTIVE_RECEIVE, index, 1, count, sums);
    }
}

ks_status ks_check_collective(ks_check *check)
{
    ks_sources sources = ks_sources_of(check->op, check->problem, check->work);
    int64_t count = check->work->operands[KS_COLLECTIVE_RECEIVE]->count;
    return ks_check_pieces(check,
                           (ks_pieces){ks_divide_up(count, PIECE), 2.0 * count * sources.summed, 0,
                                       &sources, check_received});
}
