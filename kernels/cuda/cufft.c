/* fft on cuFFT, through its 64-bit interface. */
#include <cufftXt.h>

#include "cuda/status.h"
#include "ops/fft.h"

typedef struct Transform {
    cufftHandle plan;
    int direction;
} Transform;

static const struct {
    cudaDataType real, paired;
} TYPES[KS_INT32 + 1] = {
    [KS_F64] = {CUDA_R_64F, CUDA_C_64F},
    [KS_F32] = {CUDA_R_32F, CUDA_C_32F},
    [KS_F16] = {CUDA_R_16F, CUDA_C_16F},
    [KS_BF16] = {CUDA_R_16BF, CUDA_C_16BF},
};

static ks_status check(cufftResult result, ks_message *why)
{
    switch (result) {
    case CUFFT_SUCCESS:
        return KS_OK;
    case CUFFT_ALLOC_FAILED:
        return ks_fail(why, KS_OOM, "cuFFT ran out of memory");
    case CUFFT_INVALID_SIZE:
    case CUFFT_NOT_IMPLEMENTED:
    case CUFFT_NOT_SUPPORTED:
        return ks_fail(why, KS_UNSUPPORTED, "cuFFT has no transform of this size and type");
    default:
        return ks_fail(why, KS_ERROR, "cuFFT failed with cufftResult %d", result);
    }
}

static ks_status supports(ks_task *task)
{
    ks_dtype dtype = task->problem->dtype;
    ks_fft_shape shape = ks_fft_shape_of(task->problem);
    if (ks_dtype_bytes(dtype) == 2 && (shape.points & (shape.points - 1)))
        return ks_fail(&task->why, KS_UNSUPPORTED, "cuFFT's %s lengths are powers of two",
                       ks_dtype_name(dtype));
    /* An output's RMS is under sqrt(points), and the largest is several times that. */
    if (dtype == KS_F16 && shape.points > 1 << 26)
        return ks_fail(&task->why, KS_UNSUPPORTED, "so long a transform would overflow f16");
    return cuda_has_type(dtype, &task->why);
}

static ks_status make_plan(ks_task *task, cufftHandle plan, size_t *workspace_bytes)
{
    ks_fft_shape shape = ks_fft_shape_of(task->problem);
    long long extents[] = {shape.extents[0], shape.extents[1], shape.extents[2]};
    cudaDataType real = TYPES[task->problem->dtype].real;
    cudaDataType paired = TYPES[task->problem->dtype].paired;
    KS_TRY(check(cufftSetAutoAllocation(plan, false), &task->why));
    return check(cufftXtMakePlanMany(plan, shape.rank, extents, NULL, 1, 0,
                                     shape.kind == KS_FFT_R2C ? real : paired, NULL, 1, 0,
                                     shape.kind == KS_FFT_C2R ? real : paired, shape.batch,
                                     workspace_bytes, paired),
                 &task->why);
}

static ks_status prepare(ks_task *task, void *const *operands, void *stream)
{
    cufftHandle plan = 0;
    KS_TRY(check(cufftCreate(&plan), &task->why));
    Transform *transform = task->state = malloc(sizeof *transform);
    if (!transform) {
        cufftDestroy(plan);
        return ks_fail(&task->why, KS_OOM, "out of host memory");
    }
    *transform =
        (Transform){plan, ks_fft_shape_of(task->problem).inverse ? CUFFT_INVERSE : CUFFT_FORWARD};

    size_t workspace_bytes = 0;
    KS_TRY(make_plan(task, plan, &workspace_bytes));
    if (workspace_bytes > 0) {
        void *workspace = task->scratch(task, (int64_t)workspace_bytes);
        if (!workspace)
            return ks_fail(&task->why, KS_OOM, "cuFFT needs %.3g GB of workspace",
                           1e-9 * workspace_bytes);
        KS_TRY(check(cufftSetWorkArea(plan, workspace), &task->why));
    }
    snprintf(task->algorithm.text, sizeof task->algorithm.text, "plan with %zu bytes of workspace",
             workspace_bytes);
    return check(cufftSetStream(plan, stream), &task->why);
}

static ks_status run(ks_task *task, void *const *operands, void *stream)
{
    const Transform *transform = task->state;
    return check(cufftXtExec(transform->plan, operands[KS_FFT_INPUT], operands[KS_FFT_OUTPUT],
                             transform->direction),
                 &task->why);
}

static void release(ks_task *task)
{
    Transform *transform = task->state;
    if (transform)
        cufftDestroy(transform->plan);
    free(transform);
}

static const char *library(void)
{
    static char text[48];
    int major = 0, minor = 0, patch = 0;
    cufftGetProperty(MAJOR_VERSION, &major);
    cufftGetProperty(MINOR_VERSION, &minor);
    cufftGetProperty(PATCH_LEVEL, &patch);
    snprintf(text, sizeof text, "cuFFT %d.%d.%d", major, minor, patch);
    return text;
}

static const ks_impl cufft = {
    .name = "cufft",
    .op = "fft",
    .backend = "cuda",
    .help = "NVIDIA's FFT library",
    .supports = supports,
    .prepare = prepare,
    .run = run,
    .release = release,
};

static const ks_impl *const impls[] = {&cufft, NULL};

KS_MODULE(.impls = impls, .library = library);
