/* Where each scalar of the output of a copy or a collective comes from, as plain data. */
#pragma once

#include "ops/collective.h"

/* The members' inputs have seeds that differ as their ranks do. */
typedef struct ks_sources {
    ks_dtype dtype;
    uint64_t seed; /* of the first sender */
    int64_t share; /* scalars from each sender in turn */
    int64_t first; /* where they start in its input */
    int summed;    /* senders whose scalars are added */
} ks_sources;

/* `summed` is 0 if `op` is neither. */
static inline ks_sources ks_sources_of(const char *op, const ks_problem *problem,
                                       const ks_work *work)
{
    const ks_operand *sent = work->operands[KS_COLLECTIVE_SEND];
    int64_t count = work->operands[KS_COLLECTIVE_RECEIVE]->count, share = count / problem->ranks;
    int rank = problem->rank, ranks = problem->ranks;
    uint64_t seed = sent->seed - rank;
    const struct {
        const char *op;
        ks_sources sources;
    } all[] = {
        {"copy", {sent->dtype, seed, count, 0, 1}},
        {"all_reduce", {sent->dtype, seed, count, 0, ranks}},
        {"all_gather", {sent->dtype, seed, share, 0, 1}},
        {"reduce_scatter", {sent->dtype, seed, count, rank * count, ranks}},
        {"broadcast", {sent->dtype, seed + KS_COLLECTIVE_ROOT, count, 0, 1}},
        {"all_to_all", {sent->dtype, seed, share, rank * share, 1}},
        {"send_recv", {sent->dtype, seed + 1 - rank, count, 0, 1}},
    };
    ks_sources found = {sent->dtype, 0, 0, 0, 0};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        if (strcmp(all[i].op, op) == 0)
            found = all[i].sources;
    return found;
}

KS_INLINE double ks_delivered(const ks_sources *sources, int64_t index)
{
    int64_t turn = index < sources->share ? 0 : index / sources->share;
    int64_t at = sources->first + index - turn * sources->share;
    double sum = 0;
    for (int sender = 0; sender < sources->summed; sender++)
        sum += ks_truncate(sources->dtype,
                           ks_uniform(sources->seed + turn + sender, at, sources->dtype == KS_F64));
    return sum;
}
