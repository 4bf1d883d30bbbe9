/* The backend, with the two implementations that need only the CUDA runtime. */
#include "cuda/backend/backend.h"
#include "cuda/backend/kernels.h"

static ks_status prepare_spin(ks_task *task, void *const *operands, void *stream)
{
    const char *kernel = task->work->duration_s > 0 ? "one thread reads the clock" : "empty kernel";
    snprintf(task->algorithm.text, sizeof task->algorithm.text, "%s", kernel);
    return KS_OK;
}

static ks_status run_spin(ks_task *task, void *const *operands, void *stream)
{
    return cuda_status(launch_spin(llround(1e9 * task->work->duration_s), stream), &task->why);
}

static ks_status prepare_memcpy(ks_task *task, void *const *operands, void *stream)
{
    snprintf(task->algorithm.text, sizeof task->algorithm.text, "cudaMemcpyAsync");
    return KS_OK;
}

static ks_status run_memcpy(ks_task *task, void *const *operands, void *stream)
{
    const ks_operand *source = task->work->operands[0];
    int64_t bytes = source->count * ks_dtype_bytes(source->dtype);
    return cuda_status(cudaMemcpyAsync(operands[1], operands[0], bytes, cudaMemcpyDefault, stream),
                       &task->why);
}

static const char *library(void)
{
    static char text[32];
    int version = 0;
    cudaRuntimeGetVersion(&version);
    snprintf(text, sizeof text, "CUDA %d.%d", version / 1000, version % 1000 / 10);
    return text;
}

static const ks_impl spin = {
    .size = sizeof(ks_impl),
    .name = "spin",
    .op = "wait",
    .backend = "cuda",
    .help = "a kernel that watches the GPU's clock",
    .prepare = prepare_spin,
    .run = run_spin,
};

static const ks_impl copy = {
    .size = sizeof(ks_impl),
    .name = "memcpy",
    .op = "copy",
    .backend = "cuda",
    .help = "the CUDA runtime's copy",
    .prepare = prepare_memcpy,
    .run = run_memcpy,
};

static const ks_backend *const backends[] = {&cuda_backend, NULL};
static const ks_impl *const impls[] = {&spin, &copy, NULL};

KS_MODULE(.backends = backends, .impls = impls, .library = library);
