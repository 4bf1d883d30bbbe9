/* An implementation in CUDA of ops in numpy_ops.py and pytorch_ops.py. */
#include <ksweep/plugin.h>

static __global__ void glu(ks_dtype dtype, const void *x, void *out, int64_t hidden)
{
    for (int64_t i = threadIdx.x; i < hidden; i += blockDim.x) {
        int64_t at = 2 * hidden * blockIdx.x + i;
        double value = ks_load(dtype, x, at) / (1 + exp(-ks_load(dtype, x, at + hidden)));
        ks_store(dtype, out, blockIdx.x * hidden + i, value);
    }
}

static ks_status run(ks_task *task, void *const *operands, void *stream)
{
    const ks_operand *out = task->work->operands[1];
    glu<<<out->dims[0], 128, 0, (cudaStream_t)stream>>>(out->dtype, operands[0], operands[1],
                                                        out->dims[1]);
    return KS_OK;
}

static const ks_impl of_numpy = {.name = "in_cuda", .op = "glu", .backend = "cuda", .run = run};
static const ks_impl of_torch = {.name = "in_cuda", .op = "gate", .backend = "cuda", .run = run};
static const ks_impl *const impls[] = {&of_numpy, &of_torch, NULL};

KS_MODULE(.impls = impls);
