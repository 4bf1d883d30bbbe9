/* conv2d on cuDNN: the fastest, by a short trial, of the engines that its heuristics suggest. */
#include "cuda/common/pointwise.h"
#include "cuda/cudnn/engines.h"

static const double WORKSPACE_ALLOWANCE_BYTES = 2e9; /* beyond twice the operands */

typedef struct Convolution {
    ks_conv2d_shape shape;
    Engines engines;
    int chosen;
    void *workspace;
    /* The last binding of buffers, which most calls can use again. */
    Builder pack_builder;
    Descriptor pack;
    Form pack_form;
    void *pack_operands[KS_MAX_OPERANDS];
} Convolution;

static cudnnHandle_t handle; /* lasts as long as the process */

static const ks_param options[] = {
    {.name = "candidates",
     .help = "how many of cuDNN's suggestions are timed, to use the fastest",
     .type = KS_INT,
     .fallback.integer = 10,
     .min = 1,
     .max = MAX_RUNNERS / 2.0},
    {.name = "narrow_reduction",
     .help = "admits engines that may add up partial sums in 16 bits, as PyTorch does",
     .type = KS_BOOL},
    {.name = "deterministic",
     .help = "takes the first suggestion whose bits repeat, untimed, so like GPUs take the same",
     .type = KS_BOOL},
    {0},
};

static ks_status supports(ks_task *task)
{
    if (ks_int(&task->options, "narrow_reduction") && ks_dtype_bytes(task->problem->dtype) != 2)
        return ks_fail(&task->why, KS_UNSUPPORTED, "narrow_reduction is for f16 and bf16 only");
    return cuda_has_type(task->problem->dtype, &task->why);
}

static ks_status bind(ks_task *task, Form form, void *const *operands)
{
    Convolution *conv = task->state;
    size_t bytes = task->work->operand_count * sizeof *operands;
    if (conv->pack && conv->pack_form == form && memcmp(conv->pack_operands, operands, bytes) == 0)
        return KS_OK;
    builder_clear(&conv->pack_builder);
    conv->pack = build_pack(&conv->pack_builder, &conv->shape, form, operands, conv->workspace);
    conv->pack_form = form;
    memcpy(conv->pack_operands, operands, bytes);
    return cudnn_status(conv->pack_builder.status, &task->why);
}

static ks_status run(ks_task *task, void *const *operands, void *stream)
{
    Convolution *conv = task->state;
    const Engine *engine = &conv->engines.list[conv->chosen];
    KS_TRY(bind(task, engine->form, operands));
    KS_TRY(cudnn_status(cudnnBackendExecute(handle, engine->plan, conv->pack), &task->why));
    return engine->form == FORM_PLAIN ? add_conv_bias(task, &conv->shape, operands, stream) : KS_OK;
}

static ks_status run_candidate(ks_task *task, void *operands, int index, cudaStream_t stream)
{
    Convolution *conv = task->state;
    conv->chosen = index;
    return run(task, operands, stream);
}

/* For some shapes the fused engines are missing or slow, so a separate pass for the bias competes
 * with them. */
static ks_status find_engines(ks_task *task, Convolution *conv)
{
    Request request = {handle,
                       &conv->shape,
                       task->problem->dtype,
                       (int)ks_int(&task->options, "candidates"),
                       (int64_t)(WORKSPACE_ALLOWANCE_BYTES + 2 * task->work->byte_count),
                       ks_int(&task->options, "narrow_reduction"),
                       ks_int(&task->options, "deterministic")};
    if (conv->shape.bias)
        KS_TRY(engines_add(&conv->engines, &request, FORM_BIAS, &task->why));
    KS_TRY(engines_add(&conv->engines, &request, FORM_PLAIN, &task->why));
    if (conv->engines.count == 0)
        return ks_fail(&task->why, KS_UNSUPPORTED, "cuDNN has no %s engine for this shape",
                       ks_dtype_name(request.dtype));
    if (request.deterministic)
        conv->engines.count = 1;
    return KS_OK;
}

static ks_status reserve_workspace(ks_task *task, Convolution *conv)
{
    int64_t bytes = KS_ALIGNMENT;
    for (int i = 0; i < conv->engines.count; i++)
        if (conv->engines.list[i].workspace_bytes > bytes)
            bytes = conv->engines.list[i].workspace_bytes;
    conv->workspace = task->scratch(task, bytes);
    if (!conv->workspace)
        return ks_fail(&task->why, KS_OOM, "cuDNN needs %.3g GB of workspace", 1e-9 * bytes);
    return KS_OK;
}

static ks_status prepare(ks_task *task, void *const *operands, void *stream)
{
    if (!handle)
        KS_TRY(cudnn_status(cudnnCreate(&handle), &task->why));
    KS_TRY(cudnn_status(cudnnSetStream(handle, stream), &task->why));
    Convolution *conv = task->state = calloc(1, sizeof *conv);
    if (!conv)
        return ks_fail(&task->why, KS_OOM, "out of host memory");
    conv->shape = ks_conv2d_shape_of(task->problem);
    KS_TRY(find_engines(task, conv));
    KS_TRY(reserve_workspace(task, conv));
    KS_TRY(race(task, run_candidate, (void *)operands, conv->engines.count, stream, &conv->chosen));
    engine_name(&conv->engines.list[conv->chosen], conv->shape.bias, &task->algorithm);
    return KS_OK;
}

static void release(ks_task *task)
{
    Convolution *conv = task->state;
    if (!conv)
        return;
    builder_clear(&conv->pack_builder);
    builder_clear(&conv->engines.builder);
    free(conv);
}

static const char *library(void)
{
    static char text[32];
    size_t version = cudnnGetVersion();
    snprintf(text, sizeof text, "cuDNN %zu.%zu.%zu", version / 10000, version / 100 % 100,
             version % 100);
    return text;
}

static const ks_impl cudnn = {
    .size = sizeof(ks_impl),
    .name = "cudnn",
    .op = "conv2d",
    .backend = "cuda",
    .help = "cuDNN, with the bias fused wherever that is faster",
    .options = options,
    .supports = supports,
    .prepare = prepare,
    .run = run,
    .release = release,
};

static const ks_impl *const impls[] = {&cudnn, NULL};

KS_MODULE(.impls = impls, .library = library);
