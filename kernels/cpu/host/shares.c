#include "cpu/host/shares.h"

#include "ops/ops.h"

#define STEP 64 /* elements: whole lines of the cache */

ks_status ks_shares_prepare(ks_task *task, void (*compute)(const ks_shares *, ks_range),
                            double grain)
{
    const ks_work *work = task->work;
    int64_t count = work->operands[work->operand_count - 1]->count;
    ks_pool_keep(KS_IDLE_SPINNING);
    ks_shares self = {compute, task->problem->dtype, ks_outgrows_cache(ks_operands_bytes(work)),
                      ks_pool_parts(count, grain), count};
    ks_report_threads(task, self.parts);
    return ks_keep_state(task, &self, sizeof self);
}

static void run_part(void *context, int part, int parts)
{
    const ks_shares *self = context;
    self->compute(self, ks_range_of_part(self->count, STEP, part, parts));
}

ks_status ks_shares_run(ks_task *task, void *const *operands, void *stream)
{
    ks_shares *self = task->state;
    self->operands = operands;
    ks_pool_run(self->parts, run_part, self);
    return KS_OK;
}
