#include "ops/copy.h"

#include "cpu/host/host.h"
#include "cpu/host/shares.h"

#define GRAIN_BYTES 32768.0

static ks_status supports(ks_task *task)
{
    if (ks_copy_shape_of(task->problem).direction != KS_D2D)
        return ks_fail(&task->why, KS_UNSUPPORTED, "a CPU has no bus to the host's memory");
    return KS_OK;
}

static void copy_share(const ks_shares *self, ks_range mine)
{
    int64_t size = ks_dtype_bytes(self->dtype), bytes = mine.count * size;
    const char *from = (const char *)self->operands[KS_COPY_SOURCE] + mine.first * size;
    char *to = (char *)self->operands[KS_COPY_DESTINATION] + mine.first * size;
    int64_t streamed = self->outgrows_cache ? bytes - bytes % KS_CACHE_LINE_BYTES : 0;
    if (streamed) {
        ks_stream(to, from, streamed / KS_CACHE_LINE_BYTES);
        ks_stream_fence();
    }
    memcpy(to + streamed, from + streamed, bytes - streamed);
}

static ks_status prepare(ks_task *task, void *const *operands, void *stream)
{
    ks_report_algorithm(task,
                        ks_outgrows_cache(task->work->byte_count) ? "streaming stores" : "memcpy");
    return ks_shares_prepare(task, copy_share, GRAIN_BYTES / ks_dtype_bytes(task->problem->dtype));
}

const ks_impl ks_copy_stream = {
    .name = "stream",
    .op = "copy",
    .backend = "cpu",
    .help = "a share for each core, stored past the cache if it does not fit there",
    .supports = supports,
    .prepare = prepare,
    .run = ks_shares_run,
    .release = ks_pool_release,
};
