#include "ops/copy.h"

#include "cpu/host/cache.h"
#include "cpu/host/host.h"
#include "cpu/state.h"

#define GRAIN_BYTES (32 << 10)
#define PAGE_BYTES 4096

typedef struct copier {
    int64_t bytes;
    int parts;
    bool streaming;
    void *const *operands;
} copier;

static ks_status supports(ks_task *task)
{
    if (ks_copy_shape_of(task->problem).direction != KS_D2D)
        return ks_fail(&task->why, KS_UNSUPPORTED, "a CPU has no bus to the host's memory");
    return KS_OK;
}

static ks_status prepare(ks_task *task, void *const *operands, void *stream)
{
    ks_pool_keep(KS_IDLE_SPINNING);
    copier self = {.bytes = ks_copy_shape_of(task->problem).bytes};
    self.parts = ks_pool_parts(self.bytes, GRAIN_BYTES);
    self.streaming = ks_outgrows_cache(task->work->byte_count);
    ks_report_algorithm(task, self.streaming ? "streaming stores" : "memcpy");
    ks_report_threads(task, self.parts);
    return ks_keep_state(task, &self, sizeof self);
}

static void copy_part(void *context, int part, int parts)
{
    const copier *self = context;
    ks_range mine = ks_range_of_part(self->bytes, PAGE_BYTES, part, parts);
    const char *from = (const char *)self->operands[KS_COPY_SOURCE] + mine.first;
    char *to = (char *)self->operands[KS_COPY_DESTINATION] + mine.first;
    int64_t streamed = self->streaming ? mine.count - mine.count % KS_CACHE_LINE_BYTES : 0;
    if (streamed) {
        ks_stream(to, from, streamed / KS_CACHE_LINE_BYTES);
        ks_stream_fence();
    }
    memcpy(to + streamed, from + streamed, mine.count - streamed);
}

static ks_status run(ks_task *task, void *const *operands, void *stream)
{
    copier *self = task->state;
    self->operands = operands;
    ks_pool_run(self->parts, copy_part, self);
    return KS_OK;
}

const ks_impl ks_copy_stream = {
    .name = "stream",
    .op = "copy",
    .backend = "cpu",
    .help = "a share for each core, stored past the cache if it does not fit there",
    .supports = supports,
    .prepare = prepare,
    .run = run,
    .release = ks_pool_release,
};
