#include "unsound.h"

static void *planned[3];

static ks_status prepare(ks_task *task, void *const *operands, void *stream)
{
    if (!(task->state = task->scratch(task, unsound_memory_bytes(task))))
        return KS_OOM;
    Job job = unsound_job(task, operands);
    task->sums_vary = ks_int(&task->options, "sums_vary");
    memcpy(planned, operands, sizeof planned);
    memset(job.memory, 0, sizeof *job.memory);
    int packed = unsound_packed(&job);
    if (packed >= 0)
        memcpy(job.kept, operands[packed], task->work->operands[packed]->count * sizeof(float));
    return KS_OK;
}

static ks_status run(ks_task *task, void *const *operands, void *stream)
{
    Job job = unsound_job(task, operands);
    if (job.fault == KEEPS_BUFFERS)
        job = unsound_job(task, planned);
    unsound_work(&job, unsound_computes(&job), 0, 1);
    unsound_finish(&job);
    return KS_OK;
}

static const ks_impl unsound = {
    sizeof(ks_impl),    "unsound", "matmul", "cpu", .options = unsound_options,
    .prepare = prepare, .run = run};
static const ks_impl *const impls[] = {&unsound, NULL};

KS_MODULE(.impls = impls);
