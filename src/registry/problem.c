#include "registry/problem.h"

#define ID_LENGTH 16
#define MAX_ID_LINES (KS_MAX_PARAMS + sizeof(KsCase) / sizeof(int64_t))

void ks_binding_init(KsBinding *binding, const ks_param *params)
{
    int count = 0;
    for (; params[count].name; count++) {
        binding->names[count] = params[count].name;
        binding->values[count] = params[count].fallback;
    }
    binding->names[count] = NULL;
    binding->view = (ks_values){binding->names, binding->values};
}

void ks_problem_init(KsProblem *problem, const ks_op *op, ks_dtype dtype)
{
    problem->op = op;
    ks_binding_init(&problem->params, op->params);
    problem->problem =
        (ks_problem){.params = problem->params.view, .dtype = dtype, .ranks = 1, .data = op->data};
}

void ks_problem_init_from_case(KsProblem *problem, const ks_op *op, const KsCase *spec)
{
    ks_problem_init(problem, op, ks_dtype_named(spec->dtype));
    for (int i = 0; i < spec->param_count; i++) {
        int index = ks_index(&problem->params.view, spec->params[i].name);
        problem->params.values[index] =
            ks_value_to_param(&op->params[index], spec->params[i].value);
    }
}

static void clear_work(KsProblem *problem)
{
    problem->work = (ks_work){0};
    memset(problem->operands, 0, sizeof problem->operands);
    for (int i = 0; i <= KS_MAX_OPERANDS; i++)
        problem->work.operands[i] = &problem->operands[i];
}

/* Row-major with `dims` if they span the operand, which may be NULL; else one axis. */
static void give_shape(ks_operand *operand, const int64_t *dims)
{
    int64_t spanned = 1;
    int axes = 0;
    while (dims && axes < KS_MAX_DIMS && dims[axes] > 0)
        spanned = ks_times(spanned, dims[axes++]);
    if (axes == 0 || spanned != operand->count) {
        dims = &operand->count;
        axes = 1;
    }
    operand->axes = axes;
    for (int64_t stride = 1; axes-- > 0; stride *= dims[axes]) {
        operand->dims[axes] = dims[axes];
        operand->strides[axes] = stride;
    }
}

static void complete_output(const KsProblem *problem, ks_operand *output)
{
    const ks_work *work = &problem->work;
    output->tolerance = output->tolerance ? output->tolerance : work->tolerance;
    output->expected_rms = output->expected_rms ? output->expected_rms : work->expected_rms;
    output->reference_cost = output->reference_cost ? output->reference_cost : work->reference_cost;
    output->reference = output->reference ? output->reference : problem->op->reference;
}

static ks_status complete_operands(KsProblem *problem, ks_message *why)
{
    const char *name = problem->op->name;
    int count = problem->work.operand_count;
    if (count > KS_MAX_OPERANDS)
        return ks_fail(why, KS_ERROR, "op %s has %d operands, and the limit is %d", name, count,
                       KS_MAX_OPERANDS);
    problem->input_count = 0;
    for (int i = 0; i < count; i++) {
        ks_operand *operand = &problem->operands[i];
        gboolean is_output = operand->role == KS_OUTPUT;
        if (operand->count < 0 || ks_operand_bytes(operand) == INT64_MAX)
            return ks_fail(why, KS_ERROR, "an operand's size overflows 64 bits");
        if (operand->axes > KS_MAX_AXES)
            return ks_fail(why, KS_ERROR, "op %s has an operand of over %d axes", name,
                           KS_MAX_AXES);
        if (!is_output && (problem->input_count++ != i || i == count - 1))
            return ks_fail(why, KS_ERROR, "op %s must have its outputs as its last operands", name);
        if (operand->axes <= 0 && !(problem->op->python && operand->count == 1)) /* a scalar */
            give_shape(operand, is_output ? problem->work.dims : NULL);
        if (is_output)
            complete_output(problem, operand);
    }
    return KS_OK;
}

ks_status ks_problem_describe(KsProblem *problem, ks_message *why)
{
    const ks_op *op = problem->op;
    clear_work(problem);
    if (op->normalise)
        op->normalise(&problem->params.view, problem->params.values);
    if (op->dtype_of)
        problem->problem.dtype = op->dtype_of(&problem->problem);
    KS_TRY(op->describe(&problem->problem, &problem->work, why));
    return complete_operands(problem, why);
}

/* The start of the SHA-256 of the sorted "key=value" lines. Released ids depend on every byte. */
static const char *hash_lines(KsNamedValue *lines, int count)
{
    ks_sort_by_name(lines, count);
    g_autoptr(GString) text = g_string_sized_new(256);
    for (int i = 0; i < count; i++) {
        g_string_append_c(g_string_append(text, lines[i].name), '=');
        ks_value_append(text, lines[i].value);
        g_string_append_c(text, '\n');
    }
    g_autofree char *hash =
        g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, (gssize)text->len);
    hash[ID_LENGTH] = '\0';
    return ks_keep(hash);
}

static int64_t column_count(double count)
{
    return count < 0x1p63 ? llround(count) : -1;
}

static void fill_work(const ks_work *work, KsCase *spec)
{
    spec->flop_count = column_count(work->flop_count);
    spec->byte_count = column_count(work->byte_count);
    spec->cost_s = work->duration_s + work->flop_count / 1e12 + work->byte_count / 1e11;
}

void ks_problem_fill_case(const KsProblem *problem, KsCase *spec)
{
    const ks_op *op = problem->op;
    static const char *const tiers[] = {"L0", "L1", "L2"};
    spec->op = op->name;
    spec->tier =
        (guint)op->tier < G_N_ELEMENTS(tiers) ? tiers[op->tier] : ks_intern_printf("L%d", op->tier);
    spec->dtype = ks_dtype_name(problem->problem.dtype);
    fill_work(&problem->work, spec);

    KsNamedValue lines[MAX_ID_LINES] = {{"op", {KS_TEXT, .text = spec->op}}};
    int line_count = 1;
    if (problem->problem.dtype != KS_F32)
        lines[line_count++] = (KsNamedValue){"dtype", {KS_TEXT, .text = spec->dtype}};

    g_autoptr(GString) text = g_string_sized_new(64);
    spec->param_count = g_strv_length((char **)problem->params.names);
    spec->params = g_renew(KsNamedValue, spec->params, spec->param_count);
    for (int i = 0; i < spec->param_count; i++) {
        const ks_param *param = &op->params[i];
        ks_value value = problem->params.values[i];
        spec->params[i] = (KsNamedValue){param->name, ks_value_from_param(param, value)};
        if (!param->required && ks_is_fallback(param, value))
            continue;
        lines[line_count++] = spec->params[i];
        g_string_append_c(g_string_append(g_string_append(text, text->len ? " " : ""), param->name),
                          '=');
        if (param->type == KS_STRING)
            ks_append_quoted(text, spec->params[i].value.text);
        else
            ks_value_append(text, spec->params[i].value);
    }
    spec->problem = ks_keep(text->str);
    spec->problem_id = hash_lines(lines, line_count);

    KsCase hashed = *spec;
    hashed.options = spec->id_options;
    KS_FOR_EACH_FIELD (field, &ks_case_schema) {
        if (!ks_role_is_choice(field->role))
            continue;
        KsValue value = ks_field_get(field, &hashed);
        if (!ks_value_equal(value, field->initial))
            lines[line_count++] = (KsNamedValue){field->name, value};
    }
    spec->case_id = hash_lines(lines, line_count);
}

KsCase *ks_case_repeated(const KsCase *spec, const ks_op *op, int64_t repeat)
{
    KsCase *twin = g_memdup2(spec, sizeof *spec);
    twin->params = NULL;
    twin->repeat = repeat;
    KsProblem problem;
    ks_problem_init_from_case(&problem, op, spec);
    ks_problem_describe(&problem, &(ks_message){""});
    ks_problem_fill_case(&problem, twin);
    twin->cost_s = spec->cost_s;
    return twin;
}
