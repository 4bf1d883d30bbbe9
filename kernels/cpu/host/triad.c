#include "ops/triad.h"

#include "cpu/host/host.h"
#include "cpu/host/shares.h"
#include "ops/vector.h"

#define GRAIN 4096 /* elements */

KS_ALWAYS_INLINE void add(ks_dtype dtype, void *restrict a, const void *b, const void *c,
                          int64_t count)
{
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
        if (dtype == KS_F64)
            ((double *)a)[i] = ((const double *)b)[i] + KS_TRIAD_SCALE * ((const double *)c)[i];
        else
            ((float *)a)[i] = ((const float *)b)[i] + KS_TRIAD_SCALE * ((const float *)c)[i];
    }
}

KS_ALWAYS_INLINE void compute_as(ks_dtype dtype, const ks_shares *self, ks_range mine)
{
    int64_t size = ks_dtype_bytes(dtype), at = mine.first * size, end = at + mine.count * size;
    const char *b = self->operands[KS_TRIAD_B], *c = self->operands[KS_TRIAD_C];
    char *a = self->operands[KS_TRIAD_A];
    if (self->outgrows_cache) {
        for (; at + KS_CACHE_LINE_BYTES <= end; at += KS_CACHE_LINE_BYTES) {
            _Alignas(KS_CACHE_LINE_BYTES) char line[KS_CACHE_LINE_BYTES];
            add(dtype, line, b + at, c + at, KS_CACHE_LINE_BYTES / size);
            ks_stream(a + at, line, 1);
        }
        ks_stream_fence();
    }
    add(dtype, a + at, b + at, c + at, (end - at) / size);
}

KS_VECTORISED static void compute(const ks_shares *self, ks_range mine)
{
    if (self->dtype == KS_F64)
        compute_as(KS_F64, self, mine);
    else
        compute_as(KS_F32, self, mine);
}

static ks_status prepare(ks_task *task, void *const *operands, void *stream)
{
    ks_report_algorithm(task, "%s%s", ks_instruction_set(),
                        ks_outgrows_cache(task->work->byte_count) ? ", streaming stores" : "");
    return ks_shares_prepare(task, compute, GRAIN);
}

const ks_impl ks_triad_stream = {
    .name = "stream",
    .op = "triad",
    .backend = "cpu",
    .help = "a share for each core, stored past the cache if it does not fit there",
    .prepare = prepare,
    .run = ks_shares_run,
    .release = ks_pool_release,
};
