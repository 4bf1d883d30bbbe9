/* A whole new op, z = alpha x + y with every `step`th element of x, and one implementation:
 *
 *     ksweep run op=axpy length=1Ki..16Mi/x16 step=1,4 --plugin ./axpy.so
 *
 * Its parameters become sweep keys and columns of the results file. */
#include <ksweep/plugin.h>

static const ks_param params[] = {
    {"length", "elements of y and z", KS_INT, .required = true, .min = 1},
    {"step", "the distance between the elements of x that are used", KS_INT, .fallback = {1},
     .min = 1},
    {"alpha", "the factor", KS_REAL, .fallback.real = 2},
    {0},
};

static ks_status describe(const ks_problem *problem, ks_work *work, ks_message *why)
{
    if (problem->dtype != KS_F32)
        return ks_fail(why, KS_UNSUPPORTED, "axpy is defined for f32");
    int64_t length = ks_int(&problem->params, "length");
    ks_add_operand(work, KS_ACTIVATION, KS_F32, ks_times(length, ks_int(&problem->params, "step")));
    ks_add_operand(work, KS_ACTIVATION, KS_F32, length);
    ks_add_operand(work, KS_OUTPUT, KS_F32, length);
    work->dims[0] = length;
    work->flop_count = 2.0 * length;
    work->byte_count = 3.0 * length * sizeof(float);
    work->tolerance = 1e-6;
    work->expected_rms = hypot(ks_real(&problem->params, "alpha"), 1) / sqrt(3);
    work->reference_cost = 1;
    return KS_OK;
}

/* The inputs are recomputed, never read: the reference shares nothing with what it checks. */
static ks_status reference(const ks_problem *problem, const ks_work *work, const int64_t *indices,
                           int64_t count, double *expected, ks_message *why)
{
    int64_t step = ks_int(&problem->params, "step");
    double alpha = ks_real(&problem->params, "alpha");
    for (int64_t i = 0; i < count; i++)
        expected[i] = alpha * ks_input(work->operands[0], indices[i] * step) +
                      ks_input(work->operands[1], indices[i]);
    return KS_OK;
}

typedef struct Plan {
    int64_t length, step;
    float alpha;
} Plan;

/* Looking parameters up by name would be part of the time of a short `run`. */
static ks_status prepare(ks_task *task, void *const *operands, void *stream)
{
    const ks_values *values = &task->problem->params;
    Plan *plan = task->state = malloc(sizeof *plan);
    if (!plan)
        return ks_fail(&task->why, KS_OOM, "no memory for the plan");
    *plan =
        (Plan){ks_int(values, "length"), ks_int(values, "step"), (float)ks_real(values, "alpha")};
    return KS_OK;
}

static void release(ks_task *task)
{
    free(task->state);
}

static ks_status run(ks_task *task, void *const *operands, void *stream)
{
    const Plan plan = *(const Plan *)task->state;
    const float *restrict x = operands[0], *restrict y = operands[1];
    float *restrict z = operands[2];
    for (int64_t i = 0; i < plan.length; i++)
        z[i] = plan.alpha * x[i * plan.step] + y[i];
    return KS_OK;
}

static const ks_op axpy = {
    .name = "axpy",
    .help = "z = alpha x + y",
    .tier = 1,
    .params = params,
    .describe = describe,
    .reference = reference,
};

static const ks_impl loop = {
    .name = "loop",
    .op = "axpy",
    .backend = "cpu",
    .help = "a plain loop on one thread",
    .prepare = prepare,
    .run = run,
    .release = release,
};

static const ks_op *const ops[] = {&axpy, NULL};
static const ks_impl *const impls[] = {&loop, NULL};

KS_MODULE(.ops = ops, .impls = impls);
