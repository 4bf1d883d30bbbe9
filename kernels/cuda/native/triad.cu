/* triad. Each thread moves 16 bytes of each vector; the last few scalars go one by one. */
#include "cuda/common/launch.cuh"
#include "cuda/native/native.h"
#include "cuda/status.h"
#include "integers.h"
#include "ops/triad.h"

namespace
{

template <typename T> struct alignas(16) Vector {
    static constexpr int WIDTH = 16 / sizeof(T);
    T scalars[WIDTH];
};

template <typename T>
__global__ void triad(const T *__restrict__ b, const T *__restrict__ c, T *__restrict__ a,
                      int64_t length)
{
    constexpr int WIDTH = Vector<T>::WIDTH;
    int64_t first = first_index() * WIDTH;
    if (first + WIDTH > length) {
        for (int64_t i = first; i < length; i++)
            a[i] = b[i] + KS_TRIAD_SCALE * c[i];
        return;
    }
    Vector<T> sum = *(const Vector<T> *)(b + first), scaled = *(const Vector<T> *)(c + first);
    for (int i = 0; i < WIDTH; i++)
        sum.scalars[i] += KS_TRIAD_SCALE * scaled.scalars[i];
    *(Vector<T> *)(a + first) = sum;
}

template <typename T> void launch(void *const *operands, int64_t length, cudaStream_t stream)
{
    triad<<<ks_divide_up(length, BLOCK_THREADS * Vector<T>::WIDTH), BLOCK_THREADS, 0, stream>>>(
        (const T *)operands[KS_TRIAD_B], (const T *)operands[KS_TRIAD_C], (T *)operands[KS_TRIAD_A],
        length);
}

ks_status prepare(ks_task *task, void *const *, void *)
{
    snprintf(task->algorithm.text, sizeof task->algorithm.text, "16-byte accesses");
    return KS_OK;
}

ks_status run(ks_task *task, void *const *operands, void *stream)
{
    auto launch_in_type = task->problem->dtype == KS_F64 ? launch<double> : launch<float>;
    launch_in_type(operands, task->work->operands[KS_TRIAD_A]->count, (cudaStream_t)stream);
    return cuda_status(cudaGetLastError(), &task->why);
}

} // namespace

const ks_impl native_triad = {
    .name = "vectors",
    .op = "triad",
    .backend = "cuda",
    .help = "one kernel, with the widest accesses",
    .prepare = prepare,
    .run = run,
};
