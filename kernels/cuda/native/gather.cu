/* gather. */
#include "cuda/common/launch.cuh"
#include "cuda/native/native.h"
#include "cuda/status.h"
#include "integers.h"
#include "ops/gather.h"

namespace
{

constexpr int OWN_READS = 2; /* that a thread has in flight */

/* The places and the output are marked as streaming, which leaves the cache to the table. */
template <typename T>
__global__ void gather(const T *table, const int32_t *places, T *out, int64_t reads)
{
#ifdef __CUDA_ARCH__ /* clang's pass for the host has no __stcs */
    int64_t first = (int64_t)blockIdx.x * BLOCK_THREADS * OWN_READS + threadIdx.x;
    T values[OWN_READS];
    for (int64_t i = 0; i < OWN_READS; i++)
        values[i] = __ldg(table + __ldcs(places + min(first + i * BLOCK_THREADS, reads - 1)));
    for (int64_t i = 0; i < OWN_READS; i++)
        if (first + i * BLOCK_THREADS < reads)
            __stcs(out + first + i * BLOCK_THREADS, values[i]);
#endif
}

__global__ void follow(const int32_t *table, const int32_t *start, int32_t *out, int64_t reads)
{
    ks_follow_chain(table, start, reads, out);
}

template <typename T>
void launch(void (*kernel)(const T *, const int32_t *, T *, int64_t), int64_t blocks, int threads,
            void *const *operands, int64_t reads, void *stream)
{
    kernel<<<blocks, threads, 0, (cudaStream_t)stream>>>(
        (const T *)operands[KS_GATHER_TABLE], (const int32_t *)operands[KS_GATHER_PLACES],
        (T *)operands[KS_GATHER_OUT], reads);
}

ks_gather_shape shape; /* of the one case in hand */

ks_status prepare(ks_task *task, void *const *, void *)
{
    shape = ks_gather_shape_of(task->problem);
    snprintf(task->algorithm.text, sizeof task->algorithm.text,
             shape.dependent ? "one thread" : "%d reads a thread", OWN_READS);
    return KS_OK;
}

ks_status run(ks_task *task, void *const *operands, void *stream)
{
    int64_t blocks = ks_divide_up(shape.reads, (int64_t)BLOCK_THREADS * OWN_READS);
    if (shape.dependent)
        launch(follow, 1, 1, operands, shape.reads, stream);
    else if (task->problem->dtype == KS_F64)
        launch(gather<double>, blocks, BLOCK_THREADS, operands, shape.reads, stream);
    else
        launch(gather<float>, blocks, BLOCK_THREADS, operands, shape.reads, stream);
    return cuda_status(cudaGetLastError(), &task->why);
}

} // namespace

const ks_impl native_gather = {
    .name = "loads",
    .op = "gather",
    .backend = "cuda",
    .help = "one kernel, with several reads in flight in each thread; or one thread, if dependent",
    .prepare = prepare,
    .run = run,
};
