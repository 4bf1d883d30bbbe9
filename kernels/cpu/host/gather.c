#include "ops/gather.h"

#include "cpu/host/host.h"
#include "cpu/host/shares.h"
#include "ops/vector.h"

#define GRAIN 4096 /* reads */
#define AHEAD 64   /* reads that are begun before their turn */

KS_ALWAYS_INLINE void read_as(int64_t size, const ks_shares *self, ks_range mine)
{
    const char *table = self->operands[KS_GATHER_TABLE];
    const int32_t *places = self->operands[KS_GATHER_PLACES];
    char *out = self->operands[KS_GATHER_OUT];
    int64_t i = mine.first, end = i + mine.count;
    for (; self->outgrows_cache && i + AHEAD < end; i++) {
        __builtin_prefetch(table + places[i + AHEAD] * size, 0, 2);
        memcpy(out + i * size, table + places[i] * size, size);
    }
    for (; i < end; i++)
        memcpy(out + i * size, table + places[i] * size, size);
}

static void read_places(const ks_shares *self, ks_range mine)
{
    if (self->dtype == KS_F64)
        read_as(sizeof(double), self, mine);
    else
        read_as(sizeof(float), self, mine);
}

static ks_status prepare(ks_task *task, void *const *operands, void *stream)
{
    if (!task->work->steps) {
        ks_report_algorithm(task, "independent reads");
        return ks_shares_prepare(task, read_places, GRAIN);
    }
    ks_pool_find_cores();
    ks_report_algorithm(task, "one chain");
    ks_report_threads(task, 1);
    return KS_OK;
}

static ks_status run(ks_task *task, void *const *operands, void *stream)
{
    if (!task->work->steps)
        return ks_shares_run(task, operands, stream);
    ks_pool_take_first_core();
    ks_follow_chain(operands[KS_GATHER_TABLE], operands[KS_GATHER_PLACES], task->work->steps,
                    operands[KS_GATHER_OUT]);
    return KS_OK;
}

const ks_impl ks_gather_loads = {
    .name = "loads",
    .op = "gather",
    .backend = "cpu",
    .help = "a share of the reads for each core, or a chain on the first",
    .prepare = prepare,
    .run = run,
    .release = ks_pool_release,
};
