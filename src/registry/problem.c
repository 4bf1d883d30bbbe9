#include "registry/problem.h"

#include "model/fields.h"

#define ID_LENGTH 16
#define MAX_ID_LINES (KS_MAX_PARAMS + 32)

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
    problem->problem = (ks_problem){.params = problem->params.view, .dtype = dtype, .ranks = 1};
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

ks_status ks_problem_describe(KsProblem *problem, ks_message *why)
{
    const ks_op *op = problem->op;
    ks_work *work = &problem->work;
    *work = (ks_work){0};
    memset(problem->operands, 0, sizeof problem->operands);
    for (int i = 0; i < KS_MAX_OPERANDS; i++)
        work->operands[i] = &problem->operands[i];
    if (op->normalise)
        op->normalise(&problem->params.view, problem->params.values);
    KS_TRY(op->describe(&problem->problem, work, why));
    for (int i = 0; i < work->operand_count; i++) {
        const ks_operand *operand = work->operands[i];
        if (operand->count < 0 || ks_operand_bytes(operand) == INT64_MAX)
            return ks_fail(why, KS_ERROR, "an operand's size overflows 64 bits");
        if ((operand->role == KS_OUTPUT) != (i == work->operand_count - 1))
            return ks_fail(why, KS_ERROR, "op %s must have one output, as its last operand",
                           op->name);
    }
    return KS_OK;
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

void ks_problem_fill_case(const KsProblem *problem, const char *id_options, KsCase *spec)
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
        if (!param->required && value.integer == param->fallback.integer)
            continue;
        lines[line_count++] = spec->params[i];
        g_string_append_c(g_string_append(g_string_append(text, text->len ? " " : ""), param->name),
                          '=');
        ks_value_append(text, spec->params[i].value);
    }
    spec->problem = ks_keep(text->str);
    spec->problem_id = hash_lines(lines, line_count);

    KsCase hashed = *spec;
    hashed.options = id_options;
    for (int i = 0; i < ks_case_schema.count; i++) {
        const KsField *field = &ks_case_schema.fields[i];
        if (!field->in_id)
            continue;
        KsValue value = ks_field_get(field, &hashed);
        if (!ks_value_equal(value, field->initial))
            lines[line_count++] = (KsNamedValue){field->name, value};
    }
    spec->case_id = hash_lines(lines, line_count);
}
