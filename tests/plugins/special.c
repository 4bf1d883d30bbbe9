/* Ops with inputs or checks of their own. opt.stray adds 1 to that element of the output.
 *
 *   lookup     out[i] = table[indices[i]]; it generates the indices, and has a hard input
 *   cholesky   it generates a symmetric matrix, and judges the factor by its residual */
#include <ksweep/plugin.h>
#include <time.h>

enum { TABLE, INDICES, FOUND };
enum { NO_QUIRK, SLOW_REFERENCE, FAULTY_CHECKER, INEXACT_INPUT };

static const char *const quirks[] = {"none", "slow_reference", "faulty_checker", "inexact_input",
                                     NULL};
static const ks_param params[] = {
    {"extent", "", KS_INT, .required = true, .min = 1},
    {"quirk", "", KS_CHOICE, .choices = quirks},
    {0},
};
static const ks_param options[] = {
    {"stray", "", KS_INT, .fallback = {-1}, .min = -1},
    {"clamps", "at 100, which only the hard input passes", KS_BOOL},
    {0},
};

static void random_indices(const ks_problem *problem, const ks_operand *operand, int64_t first,
                           int64_t count, double *values)
{
    double excess = ks_int(&problem->params, "quirk") == INEXACT_INPUT ? 0.5 : 0;
    for (int64_t i = 0; i < count; i++)
        values[i] =
            floor((ks_uniform(operand->seed, first + i, true) + 1) / 2 * operand->count) + excess;
}

static ks_status describe_lookup(const ks_problem *problem, ks_work *work, ks_message *why)
{
    int64_t extent = ks_int(&problem->params, "extent");
    ks_add_operand(work, KS_ACTIVATION, problem->dtype, extent);
    ks_add_operand(work, KS_ACTIVATION, KS_INT32, extent)->generate = random_indices;
    ks_add_operand(work, KS_OUTPUT, problem->dtype, extent);
    return KS_OK;
}

static ks_status looked_up(const ks_problem *problem, const ks_work *work, const int64_t *indices,
                           int64_t count, double *expected, ks_message *why)
{
    for (int64_t i = 0; i < count; i++) {
        double index = 0;
        random_indices(problem, work->operands[INDICES], indices[i], 1, &index);
        expected[i] = ks_input(work->operands[TABLE], (int64_t)index);
    }
    if (ks_int(&problem->params, "quirk") == SLOW_REFERENCE)
        nanosleep(&(struct timespec){.tv_nsec = 50000 * (count < 4096 ? count : 4096)}, NULL);
    return KS_OK;
}

static ks_status check_lookup(ks_check *check)
{
    if (ks_int(&check->problem->params, "quirk") != FAULTY_CHECKER)
        return KS_UNSUPPORTED;
    ks_compare(&check->comparisons[FOUND], check->work->operands[FOUND], 0, 1, 2);
    return KS_OK;
}

static bool harden_lookup(const ks_problem *problem, ks_work *work, int call)
{
    work->operands[TABLE]->spread = call == 0 ? 2 : 256;
    return call < 2;
}

static void stray(ks_task *task, int output, void *buffer)
{
    ks_dtype dtype = task->work->operands[output]->dtype;
    int64_t index = ks_int(&task->options, "stray");
    if (index >= 0)
        ks_store(dtype, buffer, index, ks_load(dtype, buffer, index) + 1);
}

static ks_status look_up(ks_task *task, void *const *operands, void *stream)
{
    ks_dtype dtype = task->problem->dtype;
    double most = ks_int(&task->options, "clamps") ? 100 : INFINITY;
    const int32_t *indices = operands[INDICES];
    for (int64_t i = 0; i < task->work->operands[FOUND]->count; i++)
        ks_store(dtype, operands[FOUND], i,
                 fmin(ks_load(dtype, operands[TABLE], indices[i]), most));
    stray(task, FOUND, operands[FOUND]);
    return KS_OK;
}

static void positive_definite(const ks_problem *problem, const ks_operand *operand, int64_t first,
                              int64_t count, double *values)
{
    int64_t n = operand->dims[0];
    for (int64_t i = 0; i < count; i++) {
        int64_t row = (first + i) / n, column = (first + i) % n;
        int64_t upper = row < column ? row * n + column : column * n + row;
        values[i] = row == column ? (double)n : ks_uniform(operand->seed, upper, true);
    }
}

static ks_status describe_cholesky(const ks_problem *problem, ks_work *work, ks_message *why)
{
    static const char *const axis_names[] = {"row", "column"};
    int64_t n = ks_int(&problem->params, "extent");
    ks_operand *a = ks_add_tensor(work, KS_ACTIVATION, KS_F64, KS_DIMS(n, n), NULL);
    a->generate = positive_definite;
    a->consumed = true;
    ks_add_tensor(work, KS_OUTPUT, KS_F64, KS_DIMS(n, n), NULL)->axis_names = axis_names;
    work->tolerance = 1e-13;
    work->expected_rms = (double)n;
    return KS_OK;
}

static ks_status check_residual(ks_check *check)
{
    const ks_operand *factor = check->work->operands[1];
    const double *a = check->operands[0], *l = check->operands[1];
    int64_t n = factor->dims[0];
    for (int64_t i = 0; i < n * n; i++) {
        double product = 0;
        for (int64_t term = 0; term < n; term++)
            product += l[i / n * n + term] * l[i % n * n + term];
        ks_compare(&check->comparisons[1], factor, i, product, a[i]);
    }
    check->comparisons[1].checked = n * n;
    return KS_OK;
}

static ks_status factorise(ks_task *task, void *const *operands, void *stream)
{
    double *a = operands[0], *l = operands[1];
    int64_t n = task->work->operands[0]->dims[0];
    for (int64_t row = 0; row < n; row++) {
        for (int64_t column = 0; column < n; column++) {
            double *rest = &a[row * n + column];
            for (int64_t term = 0; term < column && column <= row; term++)
                *rest -= l[row * n + term] * l[column * n + term];
            l[row * n + column] = column > row    ? 0
                                  : column == row ? sqrt(*rest)
                                                  : *rest / l[column * (n + 1)];
        }
    }
    stray(task, 1, l);
    return KS_OK;
}

static const ks_op lookup = {.name = "lookup",
                             .help = "",
                             .params = params,
                             .describe = describe_lookup,
                             .reference = looked_up,
                             .check = check_lookup,
                             .harden = harden_lookup};
static const ks_op cholesky = {.name = "cholesky",
                               .help = "",
                               .params = params,
                               .describe = describe_cholesky,
                               .check = check_residual};

static const ks_impl looks_up = {
    .name = "plain", .op = "lookup", .backend = "cpu", .options = options, .run = look_up};
static const ks_impl factorises = {
    .name = "plain", .op = "cholesky", .backend = "cpu", .options = options, .run = factorise};
/* The test backend's memory is the host's, so the same code runs there. */
static const ks_impl factorises_elsewhere = {
    .name = "plain", .op = "cholesky", .backend = "fake", .options = options, .run = factorise};

static const ks_op *const ops[] = {&lookup, &cholesky, NULL};
static const ks_impl *const impls[] = {&looks_up, &factorises, &factorises_elsewhere, NULL};

KS_MODULE(.ops = ops, .impls = impls);
