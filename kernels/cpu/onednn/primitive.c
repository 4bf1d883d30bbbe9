#include "cpu/onednn/primitive.h"

#include <dnnl_debug.h>
#include <limits.h>

#include "cpu/openmp.h"
#include "cpu/state.h"
#include "ops/norm.h"
#include "thread_pool.h"

#define TRY_DNNL(task, call) KS_TRY(check(task, call))

typedef struct binding {
    ks_dnnl_desc plain, any;
    dnnl_memory_t operand, reordered;
    dnnl_primitive_desc_t reorder_plan;
    dnnl_primitive_t reorder; /* NULL where the primitive takes the operand as it is */
    float *variances;         /* where the operand is an rstd */
} binding;

typedef struct primitive {
    ks_dnnl_request request;
    dnnl_stream_t stream;
    dnnl_post_ops_t post_ops;
    dnnl_primitive_desc_t plan;
    dnnl_primitive_t primitive;
    dnnl_memory_t scratchpad;
    int count, argument_count;
    binding bindings[KS_MAX_TENSORS];
    dnnl_exec_arg_t arguments[KS_MAX_TENSORS + 2];
} primitive;

static ks_status check(ks_task *task, dnnl_status_t status)
{
    if (status == dnnl_success)
        return KS_OK;
    if (status == dnnl_unimplemented)
        return ks_fail(&task->why, KS_UNSUPPORTED, "oneDNN has no %s kernel for this on this CPU",
                       ks_dtype_name(task->problem->dtype));
    return ks_fail(&task->why, status == dnnl_out_of_memory ? KS_OOM : KS_ERROR, "oneDNN: %s",
                   dnnl_status2str(status));
}

/* Returns how many it got. TBB goes by the process's binding. */
static int start_threads(int threads)
{
    int granted = ks_openmp_start_threads(threads);
    return DNNL_CPU_THREADING_RUNTIME == DNNL_RUNTIME_SEQ ? 1 : granted;
}

static ks_status start(ks_task *task, primitive *p, bool relu)
{
    TRY_DNNL(task, dnnl_engine_create(&p->request.engine, dnnl_cpu, 0));
    TRY_DNNL(task, dnnl_stream_create(&p->stream, p->request.engine, dnnl_stream_default_flags));
    TRY_DNNL(task, dnnl_primitive_attr_create(&p->request.attributes));
    dnnl_primitive_attr_t attributes = p->request.attributes;
    TRY_DNNL(task, dnnl_primitive_attr_set_scratchpad_mode(attributes, dnnl_scratchpad_mode_user));
    /* Or ONEDNN_DEFAULT_FPMATH_MODE could turn f32 into bf16. */
    TRY_DNNL(task, dnnl_primitive_attr_set_fpmath_mode(attributes, dnnl_fpmath_mode_strict));
    if (!relu)
        return KS_OK;
    TRY_DNNL(task, dnnl_post_ops_create(&p->post_ops));
    TRY_DNNL(task, ks_dnnl_append_relu(p->post_ops));
    return check(task, dnnl_primitive_attr_set_post_ops(attributes, p->post_ops));
}

static ks_status describe(ks_task *task, primitive *p, int index, const ks_dnnl_tensor *t)
{
    static const dnnl_data_type_t types[KS_INT32 + 1] = {[KS_F32] = dnnl_f32,
                                                         [KS_F16] = dnnl_f16,
                                                         [KS_BF16] = dnnl_bf16,
                                                         [KS_INT8] = dnnl_s8,
                                                         [KS_INT32] = dnnl_s32};
    for (int axis = 0; axis < t->rank; axis++)
        if (t->dims[axis] > INT_MAX)
            return ks_fail(&task->why, KS_UNSUPPORTED,
                           "a dimension of %lld is past the 32-bit integers of oneDNN's kernels",
                           (long long)t->dims[axis]);
    binding *s = &p->bindings[index];
    dnnl_data_type_t type = types[task->work->operands[index]->dtype];
    TRY_DNNL(task, ks_dnnl_desc_create(&s->plain, t->rank, t->dims, type, t->layout));
    if (t->may_reorder)
        TRY_DNNL(task, ks_dnnl_desc_create(&s->any, t->rank, t->dims, type, dnnl_format_tag_any));
    ks_dnnl_desc offered = t->may_reorder ? s->any : s->plain;
    if (t->argument == DNNL_ARG_SRC || t->argument == DNNL_ARG_DIFF_SRC)
        p->request.source = offered;
    else if (t->argument == DNNL_ARG_WEIGHTS || t->argument == DNNL_ARG_DIFF_WEIGHTS)
        p->request.weights = offered;
    else if (t->argument == DNNL_ARG_BIAS || t->argument == DNNL_ARG_DIFF_BIAS)
        p->request.bias = offered;
    else if (t->argument == DNNL_ARG_DST || t->argument == DNNL_ARG_DIFF_DST)
        p->request.destination = offered;
    return check(task,
                 dnnl_memory_create(&s->operand, s->plain, p->request.engine, DNNL_MEMORY_NONE));
}

static ks_status take_memory(ks_task *task, primitive *p, ks_dnnl_desc desc, dnnl_memory_t *memory)
{
    void *buffer = NULL;
    KS_TRY(ks_take_scratch(task, (int64_t)dnnl_memory_desc_get_size(desc) + 1, &buffer));
    return check(task, dnnl_memory_create(memory, desc, p->request.engine, buffer));
}

static ks_status bind_argument(ks_task *task, primitive *p, int index, const ks_dnnl_tensor *t)
{
    binding *s = &p->bindings[index];
    p->arguments[index] = (dnnl_exec_arg_t){t->argument, s->operand};
    if (t->argument == DNNL_ARG_VARIANCE) {
        KS_TRY(take_memory(task, p, s->plain, &s->reordered));
        p->arguments[index].memory = s->reordered;
        return check(task, dnnl_memory_get_data_handle(s->reordered, (void **)&s->variances));
    }
    if (!t->may_reorder)
        return KS_OK;
    ks_dnnl_desc own = dnnl_primitive_desc_query_md(p->plan, dnnl_query_exec_arg_md, t->argument);
    if (dnnl_memory_desc_equal(own, s->plain))
        return KS_OK;
    KS_TRY(take_memory(task, p, own, &s->reordered));
    p->arguments[index].memory = s->reordered;
    bool output = task->work->operands[index]->role == KS_OUTPUT;
    dnnl_engine_t engine = p->request.engine;
    TRY_DNNL(task,
             dnnl_reorder_primitive_desc_create(&s->reorder_plan, output ? own : s->plain, engine,
                                                output ? s->plain : own, engine, NULL));
    ks_report_algorithm(task, ", reorders %s",
                        output                            ? "output"
                        : t->argument == DNNL_ARG_WEIGHTS ? "weights"
                                                          : "input");
    return check(task, dnnl_primitive_create(&s->reorder, s->reorder_plan));
}

static dnnl_status_t make_plan(primitive *p, const ks_primitive_spec *spec)
{
    dnnl_prop_kind_t direction = spec->direction ? spec->direction : dnnl_forward_inference;
    if (direction != dnnl_forward_inference && direction != dnnl_forward_training) {
        p->request.direction = dnnl_forward_training;
        dnnl_status_t status = spec->plan(&p->request.forward, &p->request);
        if (status != dnnl_success)
            return status;
    }
    p->request.direction = direction;
    return spec->plan(&p->plan, &p->request);
}

ks_status ks_primitive_prepare(ks_task *task, const ks_primitive_spec *spec)
{
    int threads = start_threads(task->threads);
    KS_TRY(
        ks_keep_state(task, &(primitive){.count = task->work->operand_count}, sizeof(primitive)));
    primitive *p = task->state;
    p->request.problem = task->problem;
    KS_TRY(start(task, p, spec->relu));
    for (int i = 0; i < p->count; i++)
        KS_TRY(describe(task, p, i, &spec->tensors[i]));
    TRY_DNNL(task, make_plan(p, spec));

    const char *kernel = "";
    TRY_DNNL(task, dnnl_primitive_desc_query(p->plan, dnnl_query_impl_info_str, 0, &kernel));
    ks_report_algorithm(task, "%s", kernel);
    for (int i = 0; i < p->count; i++)
        KS_TRY(bind_argument(task, p, i, &spec->tensors[i]));
    ks_report_thread_limit(task, "oneDNN", threads);
    ks_dnnl_desc scratchpad = dnnl_primitive_desc_query_md(p->plan, dnnl_query_scratchpad_md, 0);
    KS_TRY(take_memory(task, p, scratchpad, &p->scratchpad));
    p->argument_count = p->count;
    p->arguments[p->argument_count++] = (dnnl_exec_arg_t){DNNL_ARG_SCRATCHPAD, p->scratchpad};
    if (spec->direction == dnnl_backward) /* oneDNN 2 wants a shift, which it does not read */
        p->arguments[p->argument_count++] =
            (dnnl_exec_arg_t){DNNL_ARG_SHIFT, p->bindings[KS_NORM_SCALE].operand};
    return check(task, dnnl_primitive_create(&p->primitive, p->plan));
}

static void convert_rstd(const ks_operand *operand, float *rstd, float *variances)
{
    const float eps = (float)KS_NORM_EPS;
    for (int64_t i = 0; i < operand->count; i++)
        if (operand->role == KS_OUTPUT)
            rstd[i] = 1 / sqrtf(variances[i] + eps);
        else
            variances[i] = 1 / (rstd[i] * rstd[i]) - eps;
}

/* Turns the inputs into what the primitive takes, or what it gave into the outputs. */
static ks_status convert(ks_task *task, void *const *operands, bool outputs)
{
    const primitive *p = task->state;
    for (int i = 0; i < p->count; i++) {
        const binding *s = &p->bindings[i];
        if ((task->work->operands[i]->role == KS_OUTPUT) != outputs)
            continue;
        dnnl_exec_arg_t arguments[] = {{outputs ? DNNL_ARG_TO : DNNL_ARG_FROM, s->operand},
                                       {outputs ? DNNL_ARG_FROM : DNNL_ARG_TO, s->reordered}};
        if (s->reorder)
            TRY_DNNL(task, dnnl_primitive_execute(s->reorder, p->stream, 2, arguments));
        if (s->variances) {
            TRY_DNNL(task, dnnl_stream_wait(p->stream));
            convert_rstd(task->work->operands[i], operands[i], s->variances);
        }
    }
    return KS_OK;
}

ks_status ks_primitive_run(ks_task *task, void *const *operands, void *stream)
{
    const primitive *p = task->state;
    ks_pool_take_first_core();
    for (int i = 0; i < p->count; i++)
        TRY_DNNL(task, dnnl_memory_set_data_handle(p->bindings[i].operand, operands[i]));
    KS_TRY(convert(task, operands, false));
    TRY_DNNL(task,
             dnnl_primitive_execute(p->primitive, p->stream, p->argument_count, p->arguments));
    KS_TRY(convert(task, operands, true));
    return check(task, dnnl_stream_wait(p->stream));
}

void ks_primitive_release(ks_task *task)
{
    primitive *p = task->state;
    if (!p)
        return;
    for (binding *s = p->bindings; s < p->bindings + p->count; s++) {
        dnnl_primitive_destroy(s->reorder);
        dnnl_primitive_desc_destroy(s->reorder_plan);
        dnnl_memory_destroy(s->reordered);
        dnnl_memory_destroy(s->operand);
        ks_dnnl_desc_destroy(s->any);
        ks_dnnl_desc_destroy(s->plain);
    }
    dnnl_memory_destroy(p->scratchpad);
    dnnl_primitive_destroy(p->primitive);
    dnnl_primitive_desc_destroy(p->plan);
    dnnl_primitive_desc_destroy(p->request.forward);
    dnnl_post_ops_destroy(p->post_ops);
    dnnl_primitive_attr_destroy(p->request.attributes);
    dnnl_stream_destroy(p->stream);
    dnnl_engine_destroy(p->request.engine);
}
