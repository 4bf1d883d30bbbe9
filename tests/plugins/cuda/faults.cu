/* An f32 copy on the GPU that goes wrong in the way that opt.fault names. */
#include <ksweep/plugin.h>

enum Fault {
    NONE,
    DEFAULT_STREAM,
    OTHER_STREAM,
    HALF_ON_OTHER_STREAM,
    WAITS,
    WAITS_AND_LEAVES_HALF,
    SKIPS_ONE,
    BAD_LAUNCH,
    BAD_ADDRESS,
};

static const char *const FAULTS[] = {"none",         "default_stream",
                                     "other_stream", "half_on_other_stream",
                                     "waits",        "waits_and_leaves_half",
                                     "skips_one",    "bad_launch",
                                     "bad_address",  NULL};

static __device__ uint64_t clock_ns()
{
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

static __global__ void copy(const float *from, float *to, int64_t first, int64_t end,
                            int64_t skipped)
{
    for (uint64_t start_ns = clock_ns(); clock_ns() - start_ns < 200000;) {
    }
    for (int64_t i = first + threadIdx.x; i < end; i += blockDim.x)
        if (i != skipped)
            to[i] = from[i];
}

static cudaStream_t other_stream;

static ks_status prepare(ks_task *task, void *const *operands, void *stream)
{
    if (!other_stream)
        cudaStreamCreateWithFlags(&other_stream, cudaStreamNonBlocking);
    return KS_OK;
}

static ks_status run(ks_task *task, void *const *operands, void *given)
{
    int64_t fault = ks_int(&task->options, "fault"), count = task->work->operands[0]->count;
    const float *from = (const float *)operands[0];
    float *to = fault == BAD_ADDRESS ? NULL : (float *)operands[1];
    cudaStream_t stream = fault == DEFAULT_STREAM ? cudaStreamLegacy
                          : fault == OTHER_STREAM ? other_stream
                                                  : (cudaStream_t)given;
    cudaStream_t second =
        fault == HALF_ON_OTHER_STREAM || fault == WAITS_AND_LEAVES_HALF ? other_stream : stream;
    int threads = fault == BAD_LAUNCH ? 4096 : 256;
    copy<<<1, threads, 0, stream>>>(from, to, 0, count / 2, fault == SKIPS_ONE ? count / 3 : -1);
    if (fault == WAITS || fault == WAITS_AND_LEAVES_HALF)
        cudaStreamSynchronize(stream);
    copy<<<1, threads, 0, second>>>(from, to, count / 2, count, -1);
    return KS_OK;
}

static const ks_param options[] = {
    {.name = "fault", .help = "what goes wrong", .type = KS_CHOICE, .choices = FAULTS},
    {},
};

static const ks_impl faulty = {
    .size = sizeof(ks_impl),
    .name = "faulty",
    .op = "copy",
    .backend = "cuda",
    .help = "a copy that goes wrong on request",
    .options = options,
    .prepare = prepare,
    .run = run,
};

static const ks_impl *const impls[] = {&faulty, NULL};

KS_MODULE(.impls = impls);
