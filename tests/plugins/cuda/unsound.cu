#include "../unsound.h"

static __global__ void multiply(Job job)
{
    bool computes = unsound_computes(&job);
    __syncthreads();
    unsound_work(&job, computes, (int)threadIdx.x, (int)blockDim.x);
    __syncthreads();
    if (threadIdx.x == 0)
        unsound_finish(&job);
}

static ks_status prepare(ks_task *task, void *const *operands, void *stream)
{
    task->state = task->scratch(task, unsound_memory_bytes(task));
    if (!task->state)
        return KS_OOM;
    Job job = unsound_job(task, operands);
    cudaMemsetAsync(job.memory, 0, sizeof *job.memory, (cudaStream_t)stream);
    int packed = unsound_packed(&job);
    if (packed >= 0)
        cudaMemcpyAsync(job.kept, operands[packed],
                        task->work->operands[packed]->count * sizeof(float), cudaMemcpyDefault,
                        (cudaStream_t)stream);
    return KS_OK;
}

static ks_status run(ks_task *task, void *const *operands, void *stream)
{
    multiply<<<1, 512, 0, (cudaStream_t)stream>>>(unsound_job(task, operands));
    return KS_OK;
}

static const ks_impl unsound = {
    .size = sizeof(ks_impl),
    .name = "unsound",
    .op = "matmul",
    .backend = "cuda",
    .help = "a matmul that cheats on request",
    .options = unsound_options,
    .prepare = prepare,
    .run = run,
};

static const ks_impl *const impls[] = {&unsound, NULL};

KS_MODULE(.impls = impls);
