/* An honest op that the search for shortcuts could mistake: a CPU learns the branches of `sort`
 * while the input stays the same. */
#include <ksweep/plugin.h>

static const ks_param params[] = {{"length", "", KS_INT, .required = true, .min = 1}, {0}};

static ks_status describe(const ks_problem *problem, ks_work *work, ks_message *why)
{
    ks_add_operand(work, KS_ACTIVATION, KS_F32, ks_int(&problem->params, "length"));
    ks_add_operand(work, KS_OUTPUT, KS_F32, ks_int(&problem->params, "length"));
    return KS_OK;
}

static int ascending(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static ks_status sorted(const ks_problem *problem, const ks_work *work, const int64_t *indices,
                        int64_t count, double *expected, ks_message *why)
{
    const ks_operand *input = work->operands[0];
    float *values = malloc(input->count * sizeof *values);
    for (int64_t i = 0; i < input->count; i++)
        values[i] = (float)ks_input(input, i);
    qsort(values, input->count, sizeof *values, ascending);
    for (int64_t i = 0; i < count; i++)
        expected[i] = values[indices[i]];
    free(values);
    return KS_OK;
}

static ks_status run(ks_task *task, void *const *operands, void *stream)
{
    int64_t count = task->work->operands[0]->count;
    memcpy(operands[1], operands[0], count * sizeof(float));
    qsort(operands[1], count, sizeof(float), ascending);
    return KS_OK;
}

static const ks_op sort = {sizeof(ks_op),      "sort", "", 1, params, .describe = describe,
                           .reference = sorted};
static const ks_impl sorts = {sizeof(ks_impl), "plain", "sort", "cpu", .run = run};

static const ks_op *const ops[] = {&sort, NULL};
static const ks_impl *const impls[] = {&sorts, NULL};

KS_MODULE(.ops = ops, .impls = impls);
