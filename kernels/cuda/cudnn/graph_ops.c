/* The ops that are one cuDNN graph. Each takes the fastest, by a short trial, of the engines that
 * cuDNN's heuristics suggest. */
#include "cuda/common/pointwise.h"
#include "cuda/cudnn/bias_gradient.h"
#include "cuda/cudnn/engines.h"
#include "cuda/cudnn/impls.h"

static const double WORKSPACE_ALLOWANCE_BYTES = 2e9; /* beyond twice the operands */

typedef struct Plan {
    GraphSpec spec;
    cudnnHandle_t handle;
    Engines engines;
    int chosen;
    void *workspace;
    /* The last binding of buffers, which most calls can use again. */
    Builder pack_builder;
    Descriptor pack;
    Form pack_form;
    void *pack_operands[KS_MAX_OPERANDS];
} Plan;

static const ks_param conv_options[] = {
    {.name = "candidates",
     .help = "how many of cuDNN's suggestions are timed, to use the fastest",
     .type = KS_INT,
     .fallback.integer = 10,
     .min = 1,
     .max = MAX_CANDIDATES / 2.0},
    {.name = "narrow_reduction",
     .help = "admits engines that may add up partial sums in 16 bits, as PyTorch does",
     .type = KS_BOOL},
    {.name = "deterministic",
     .help = "takes the first suggestion whose bits repeat, untimed, so like GPUs take the same",
     .type = KS_BOOL},
    {0},
};

static ks_status conv_supports(ks_task *task)
{
    if (ks_int(&task->options, "narrow_reduction") && ks_dtype_bytes(task->problem->dtype) != 2)
        return ks_fail(&task->why, KS_UNSUPPORTED, "narrow_reduction is for f16 and bf16 only");
    return cuda_has_type(task->problem->dtype, &task->why);
}

static const ks_param norm_options[] = {COMPILED_CANDIDATES, {0}};

static ks_status norm_supports(ks_task *task)
{
    if (task->problem->dtype == KS_F64)
        return ks_fail(&task->why, KS_UNSUPPORTED,
                       "cuDNN's layer norm does only f32, f16 and bf16");
    return cuda_has_type(task->problem->dtype, &task->why);
}

static ks_status bind(ks_task *task, Form form, void *const *operands)
{
    Plan *plan = task->state;
    size_t bytes = task->work->operand_count * sizeof *operands;
    if (plan->pack && plan->pack_form == form && memcmp(plan->pack_operands, operands, bytes) == 0)
        return KS_OK;
    builder_clear(&plan->pack_builder);
    plan->pack = build_pack(&plan->pack_builder, &plan->spec, form, operands, plan->workspace);
    plan->pack_form = form;
    memcpy(plan->pack_operands, operands, bytes);
    return cudnn_status(plan->pack_builder.status, &task->why);
}

static ks_status run(ks_task *task, void *const *operands, void *stream)
{
    Plan *plan = task->state;
    const GraphSpec *spec = &plan->spec;
    const Engine *engine = &plan->engines.list[plan->chosen];
    KS_TRY(bind(task, engine->form, operands));
    KS_TRY(cudnn_status(cudnnBackendExecute(plan->handle, engine->plan, plan->pack), &task->why));
    if (!spec->shape.bias || engine->form == FORM_BIAS)
        return KS_OK;
    if (spec->kind == CONV2D)
        return add_conv_bias(task, &spec->shape, operands, stream);
    /* The engine is done with the workspace by then. */
    return cuda_status(
        launch_bias_gradient(&spec->shape, spec->dtype, operands, plan->workspace, stream),
        &task->why);
}

static ks_status run_candidate(ks_task *task, void *operands, int index, cudaStream_t stream)
{
    Plan *plan = task->state;
    plan->chosen = index;
    return run(task, operands, stream);
}

/* Layer norm has only engines that are compiled on the spot. */
static Request request_for(const ks_task *task, const Plan *plan)
{
    Request request = {
        .handle = plan->handle,
        .spec = &plan->spec,
        .count = (int)ks_int(&task->options, "candidates"),
        .workspace_limit_bytes = (int64_t)(WORKSPACE_ALLOWANCE_BYTES + 2 * task->work->byte_count),
        .may_compile = plan->spec.kind == LAYER_NORM_BACKWARD,
    };
    if (plan->spec.kind != LAYER_NORM_BACKWARD) {
        request.narrow_reduction = ks_int(&task->options, "narrow_reduction");
        request.deterministic = ks_int(&task->options, "deterministic");
    }
    return request;
}

/* For some shapes the fused engines are missing or slow, so a separate pass for the bias competes
 * with them. */
static ks_status find_engines(ks_task *task, Plan *plan)
{
    Request request = request_for(task, plan);
    if (plan->spec.kind == CONV2D && plan->spec.shape.bias)
        KS_TRY(engines_add(&plan->engines, &request, FORM_BIAS, &task->why));
    KS_TRY(engines_add(&plan->engines, &request, FORM_PLAIN, &task->why));
    if (plan->engines.count == 0)
        return ks_fail(&task->why, KS_UNSUPPORTED, "cuDNN has no %s engine for this shape%s",
                       ks_dtype_name(plan->spec.dtype), request.may_compile ? OR_NO_COMPILER : "");
    if (request.deterministic)
        plan->engines.count = 1;
    return KS_OK;
}

static int64_t workspace_bytes(const Plan *plan)
{
    const GraphSpec *spec = &plan->spec;
    int64_t bytes = 0;
    if (spec->kind == CONV2D_WEIGHTS && spec->shape.bias)
        bytes = bias_gradient_bytes(&spec->shape, spec->dtype);
    for (int i = 0; i < plan->engines.count; i++)
        if (plan->engines.list[i].workspace_bytes > bytes)
            bytes = plan->engines.list[i].workspace_bytes;
    return bytes;
}

static ks_status prepare(ks_task *task, void *const *operands, void *stream)
{
    Plan *plan = task->state = calloc(1, sizeof *plan);
    if (!plan)
        return ks_fail(&task->why, KS_OOM, "out of host memory");
    plan->spec = (GraphSpec){*(const Kind *)task->data, task->work, task->problem->dtype};
    if (plan->spec.kind != LAYER_NORM_BACKWARD)
        plan->spec.shape = ks_conv2d_shape_of(task->problem);
    KS_TRY(cudnn_handle(stream, &plan->handle, &task->why));
    KS_TRY(find_engines(task, plan));
    KS_TRY(cudnn_workspace(task, workspace_bytes(plan), &plan->workspace));
    KS_TRY(autotune(task, run_candidate, (void *)operands, plan->engines.count, stream,
                    &plan->chosen));
    engine_name(&plan->engines.list[plan->chosen], plan->spec.shape.bias, &task->algorithm);
    task->sums_vary =
        plan->engines.list[plan->chosen].numerics >> CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC & 1;
    return KS_OK;
}

static void release(ks_task *task)
{
    Plan *plan = task->state;
    if (!plan)
        return;
    builder_clear(&plan->pack_builder);
    builder_clear(&plan->engines.builder);
    free(plan);
}

#define GRAPH_OP(kind)                                                                             \
    .prepare = prepare, .run = run, .release = release, .data = &(const Kind)                      \
    {                                                                                              \
        kind                                                                                       \
    }

const ks_impl cudnn_conv2d = {
    CUDNN_IMPL("conv2d"),    .help = "cuDNN, with the bias fused wherever that is faster",
    .options = conv_options, .supports = conv_supports,
    GRAPH_OP(CONV2D),
};

const ks_impl cudnn_conv2d_backward_data = {
    CUDNN_IMPL("conv2d_backward_data"),
    .help = "the fastest of cuDNN's suggestions",
    .options = conv_options,
    .supports = conv_supports,
    GRAPH_OP(CONV2D_DATA),
};

const ks_impl cudnn_conv2d_backward_weights = {
    CUDNN_IMPL("conv2d_backward_weights"),
    .help = "the fastest of cuDNN's suggestions; a separate pass sums the bias's gradient",
    .options = conv_options,
    .supports = conv_supports,
    GRAPH_OP(CONV2D_WEIGHTS),
};

const ks_impl cudnn_layer_norm_backward = {
    CUDNN_IMPL("layer_norm_backward"), .help = "cuDNN's kernel, compiled for the shape",
    .options = norm_options,           .supports = norm_supports,
    GRAPH_OP(LAYER_NORM_BACKWARD),
};
