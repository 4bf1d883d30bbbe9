/* An op with as many inputs as asked, and two outputs: their sum in f32, and its transpose doubled
 * in f64. `stray` spoils one output by a millionth, which only the second's tolerance forbids. */
#include <ksweep/plugin.h>

enum { ROWS = 3, COLUMNS = 5 };

static const ks_param params[] = {{"inputs", "", KS_INT, .required = true, .min = 1}, {0}};
static const ks_param options[] = {{"stray", "", KS_INT}, {0}};

static ks_status sums(const ks_problem *problem, const ks_work *work, const int64_t *indices,
                      int64_t count, double *expected, ks_message *why)
{
    for (int64_t i = 0; i < count; i++) {
        expected[i] = 0;
        for (int input = 0; input < work->operand_count - 2; input++)
            expected[i] += ks_input(work->operands[input], indices[i]);
    }
    return KS_OK;
}

static ks_status doubled(const ks_problem *problem, const ks_work *work, const int64_t *indices,
                         int64_t count, double *expected, ks_message *why)
{
    for (int64_t i = 0; i < count; i++) {
        int64_t index = indices[i] % ROWS * COLUMNS + indices[i] / ROWS;
        KS_TRY(sums(problem, work, &index, 1, &expected[i], why));
        expected[i] *= 2;
    }
    return KS_OK;
}

static ks_status describe(const ks_problem *problem, ks_work *work, ks_message *why)
{
    for (int64_t i = ks_int(&problem->params, "inputs"); i > 0; i--)
        ks_add_tensor(work, KS_ACTIVATION, KS_F32, KS_DIMS(ROWS, COLUMNS), NULL);
    ks_add_tensor(work, KS_OUTPUT, KS_F32, KS_DIMS(ROWS, COLUMNS), NULL);
    ks_operand *second =
        ks_add_tensor(work, KS_OUTPUT, KS_F64, KS_DIMS(ROWS, COLUMNS), (int[]){1, 0});
    work->tolerance = 1e-4;
    second->tolerance = 1e-12;
    second->reference = doubled;
    return KS_OK;
}

static ks_status run(ks_task *task, void *const *operands, void *stream)
{
    int inputs = task->work->operand_count - 2;
    int64_t stray = ks_int(&task->options, "stray");
    const ks_operand *second = task->work->operands[inputs + 1];
    for (int64_t row = 0; row < second->dims[0]; row++) {
        for (int64_t column = 0; column < second->dims[1]; column++) {
            double sum = 0;
            for (int i = 0; i < inputs; i++)
                sum += ((const float *)operands[i])[row * COLUMNS + column];
            ((float *)operands[inputs])[row * COLUMNS + column] =
                (float)(sum + 1e-6 * (stray == 1));
            ((double *)
                 operands[inputs + 1])[row * second->strides[0] + column * second->strides[1]] =
                *(const double *)task->data * sum + 1e-6 * (stray == 2);
        }
    }
    return KS_OK;
}

static const double two = 2, three = 3;
static const ks_op op = {sizeof(ks_op),        "many",           "", 1, params,
                         .describe = describe, .reference = sums};
static const ks_impl twice = {sizeof(ks_impl), "twice",    "many",      "cpu", "",
                              options,         .run = run, .data = &two};
static const ks_impl thrice = {sizeof(ks_impl), "thrice",   "many",        "cpu", "",
                               options,         .run = run, .data = &three};

static const ks_op *const ops[] = {&op, NULL};
static const ks_impl *const impls[] = {&twice, &thrice, NULL};

KS_MODULE(.ops = ops, .impls = impls);
