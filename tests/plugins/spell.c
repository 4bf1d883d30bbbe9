/* An op with text parameters: the output is the input, scaled by the sum of the bytes of `word`.
 * `algorithm` gives the lengths of the texts that the kernel got. */
#include <ksweep/plugin.h>

static const ks_param params[] = {
    {"word", "any text", KS_STRING, .required = true},
    {"accent", "text with a default", KS_STRING, .fallback.text = "none at all"},
    {"aside", "text with no default", KS_STRING},
    {"length", "elements", KS_INT, .fallback = {4}, .min = 1},
    {0},
};

static double factor(const ks_problem *problem)
{
    double sum = 0;
    for (const char *letter = ks_text(&problem->params, "word"); *letter; letter++)
        sum += (unsigned char)*letter;
    return sum;
}

static ks_status describe(const ks_problem *problem, ks_work *work, ks_message *why)
{
    ks_add_operand(work, KS_ACTIVATION, KS_F32, ks_int(&problem->params, "length"));
    ks_add_operand(work, KS_OUTPUT, KS_F32, ks_int(&problem->params, "length"));
    work->flop_count = factor(problem);
    work->tolerance = 1e-6;
    return KS_OK;
}

static ks_status reference(const ks_problem *problem, const ks_work *work, const int64_t *indices,
                           int64_t count, double *expected, ks_message *why)
{
    for (int64_t i = 0; i < count; i++)
        expected[i] = factor(problem) * ks_input(work->operands[0], indices[i]);
    return KS_OK;
}

static ks_status prepare(ks_task *task, void *const *operands, void *stream)
{
    const ks_values *values = &task->problem->params;
    return ks_fail(&task->algorithm, KS_OK, "%zu %zu %zu %zu", strlen(ks_text(values, "word")),
                   strlen(ks_text(values, "accent")), strlen(ks_text(values, "aside")),
                   strlen(ks_text(&task->options, "hint")));
}

static ks_status run(ks_task *task, void *const *operands, void *stream)
{
    for (int64_t i = 0; i < task->work->operands[0]->count; i++)
        ((float *)operands[1])[i] = (float)factor(task->problem) * ((float *)operands[0])[i];
    return KS_OK;
}

static const ks_param options[] = {{"hint", "text", KS_STRING}, {0}};
static const ks_op op = {
    .name = "spell", .help = "", .params = params, .describe = describe, .reference = reference};
static const ks_impl impl = {.name = "loop",
                             .op = "spell",
                             .backend = "cpu",
                             .options = options,
                             .prepare = prepare,
                             .run = run};
static const ks_op *const ops[] = {&op, NULL};
static const ks_impl *const impls[] = {&impl, NULL};

KS_MODULE(.ops = ops, .impls = impls);
