/* The backend, with the two implementations that need only the CUDA runtime. */
#include "cuda/backend/backend.h"
#include "cuda/backend/kernels.h"
#include "integers.h"
#include "ops/copy.h"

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

/* In a graph, the driver leaves a larger copy within the device to a copy engine, which reaches
 * four fifths of the memory's bandwidth. */
static const int64_t PIECE_BYTES = 256 << 20;

static int64_t bytes_of(const ks_task *task)
{
    const ks_operand *source = task->work->operands[KS_COPY_SOURCE];
    return source->count * ks_dtype_bytes(source->dtype);
}

static ks_status prepare_memcpy(ks_task *task, void *const *operands, void *stream)
{
    snprintf(task->algorithm.text, sizeof task->algorithm.text, "cudaMemcpyAsync%s",
             bytes_of(task) > PIECE_BYTES ? " in pieces of 256 MiB" : "");
    return KS_OK;
}

static ks_status run_memcpy(ks_task *task, void *const *operands, void *stream)
{
    const char *from = operands[KS_COPY_SOURCE];
    char *to = operands[KS_COPY_DESTINATION];
    for (int64_t done = 0, bytes = bytes_of(task); done < bytes; done += PIECE_BYTES) {
        int64_t piece_bytes = ks_min(bytes - done, PIECE_BYTES);
        KS_TRY(cuda_status(
            cudaMemcpyAsync(to + done, from + done, piece_bytes, cudaMemcpyDefault, stream),
            &task->why));
    }
    return KS_OK;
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
    .name = "spin",
    .op = "wait",
    .backend = "cuda",
    .help = "a kernel that watches the GPU's clock",
    .prepare = prepare_spin,
    .run = run_spin,
};

static const ks_impl copy = {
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
