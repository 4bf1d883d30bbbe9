/* memory_test. The log lies on the device, so each replay of a recording writes new patterns. */
#include "cuda/native/native.h"
#include "cuda/status.h"
#include "ops/memory_test.h"

namespace
{

constexpr int PAGE_THREADS = KS_TESTED_PAGE_BYTES / sizeof(ulonglong2);

struct Tester {
    ks_memory_log *log;
    ulonglong2 *pairs;
    int64_t pages;
};

__global__ void begin_pass(ks_memory_log *log)
{
    ks_begin_pass(log);
}

__device__ void compare(ks_memory_log *log, ks_memory_pattern old, int64_t index, uint64_t read)
{
    if (read != ks_pattern_word(old, index) && atomicAdd(&log->wrong_count, 1ULL) == 0)
        ks_log_first_fault(log, index, read);
}

/* A block for each page. The comparison makes the write wait for the read: one that is issued
 * meanwhile cuts an H100's bandwidth to a third. */
__global__ void __launch_bounds__(PAGE_THREADS) pass_over(ks_memory_log *log, ulonglong2 *pairs)
{
    int64_t pair = (int64_t)blockIdx.x * PAGE_THREADS + threadIdx.x;
    const ulonglong2 read = pairs[pair];
    const ks_memory_pattern old = log->old, next = log->next;
    if (log->pass > 1) {
        compare(log, old, 2 * pair, read.x);
        compare(log, old, 2 * pair + 1, read.y);
    }
    pairs[pair] =
        make_ulonglong2(ks_pattern_word(next, 2 * pair), ks_pattern_word(next, 2 * pair + 1));
}

ks_status run(ks_task *task, void *const *, void *stream)
{
    const Tester &self = *(const Tester *)task->state;
    begin_pass<<<1, 1, 0, (cudaStream_t)stream>>>(self.log);
    pass_over<<<self.pages, PAGE_THREADS, 0, (cudaStream_t)stream>>>(self.log, self.pairs);
    return cuda_status(cudaGetLastError(), &task->why);
}

ks_status prepare(ks_task *task, void *const *operands, void *stream)
{
    int64_t bytes = ks_tested_bytes(task->problem);
    Tester *self =
        new Tester{(ks_memory_log *)task->scratch(task, sizeof(ks_memory_log)),
                   (ulonglong2 *)task->scratch(task, bytes), bytes / KS_TESTED_PAGE_BYTES};
    task->state = self;
    if (!self->log || !self->pairs)
        return ks_fail(&task->why, KS_OOM, "the GPU has no %.3g GiB left to test", bytes / 0x1p30);
    snprintf(task->algorithm.text, sizeof task->algorithm.text, "16-byte accesses");
    KS_TRY(cuda_status(cudaMemsetAsync(self->log, 0, sizeof *self->log, (cudaStream_t)stream),
                       &task->why));
    return run(task, operands, stream);
}

ks_status inspect(ks_task *task)
{
    const Tester &self = *(const Tester *)task->state;
    ks_memory_log log = {};
    KS_TRY(cuda_status(cudaMemcpy(&log, self.log, sizeof log, cudaMemcpyDeviceToHost), &task->why));
    return ks_memory_verdict(&log, (const uint64_t *)self.pairs, &task->why);
}

void release(ks_task *task)
{
    delete (Tester *)task->state;
}

} // namespace

const ks_impl native_memory_test = {
    .name = "patterns",
    .op = "memory_test",
    .backend = "cuda",
    .help = "one kernel reads and rewrites every word",
    .supports = ks_require_tested_page,
    .prepare = prepare,
    .run = run,
    .release = release,
    .inspect = inspect,
};
