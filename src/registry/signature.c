#include "registry/signature.h"

#include "model/value.h"

#define MAX_STEPS 64 /* of a formula; formulas.py keeps to it */

/* A number, a parameter, or an operator on the last two values. */
typedef struct {
    char symbol; /* '#' for a number, '$' for a parameter, and 0 at the end */
    double number;
    int param;
} Step;

typedef struct {
    ks_role role;
    int dtype; /* -1 for the problem's */
    gboolean consumed, is_complex;
    int axes;
    const char *axis_names[KS_MAX_AXES];
    const Step *extents[KS_MAX_AXES];
} Tensor;

typedef struct {
    const ks_param *params;
    unsigned dtypes; /* a bit for each */
    const char *dtype_names;
    const Step *flops, *bytes;
    int tensor_count;
    Tensor tensors[KS_MAX_OPERANDS];
} Signature;

static double apply(char symbol, double a, double b)
{
    switch (symbol) {
    case '+':
        return a + b;
    case '-':
        return a - b;
    case '*':
        return a * b;
    case '/':
        return a / b;
    case '_':
        return floor(a / b);
    case '^':
        return pow(a, b);
    case '<':
        return fmin(a, b);
    case '>':
        return fmax(a, b);
    default:
        return log2(a) / log2(b);
    }
}

static double evaluate(const Step *step, const ks_problem *problem)
{
    const ks_param *params = ((const Signature *)problem->data)->params;
    double stack[MAX_STEPS] = {0};
    for (int depth = 0; step->symbol; step++) {
        const ks_value *value = &problem->params.values[step->param];
        if (step->symbol == '#')
            stack[depth++] = step->number;
        else if (step->symbol == '$')
            stack[depth++] = params[step->param].type == KS_REAL ? value->real : value->integer;
        else if (--depth > 0)
            stack[depth - 1] = apply(step->symbol, stack[depth - 1], stack[depth]);
    }
    return stack[0];
}

static ks_status add_tensor(const Tensor *tensor, const ks_problem *problem, ks_work *work,
                            ks_message *why)
{
    int64_t dims[KS_MAX_AXES] = {0};
    for (int axis = 0; axis < tensor->axes; axis++) {
        double extent = evaluate(tensor->extents[axis], problem), whole = round(extent);
        if (!(whole >= 1 && fabs(extent - whole) <= 1e-14 * whole))
            return ks_fail(why, KS_ERROR,
                           "the axis %s is %.15g, and must be a whole number above 0",
                           tensor->axis_names[axis], extent);
        dims[axis] = whole < 0x1p53 ? (int64_t)whole : INT64_MAX;
    }
    ks_dtype dtype = tensor->dtype < 0 ? problem->dtype : (ks_dtype)tensor->dtype;
    ks_operand *operand = ks_add_tensor(work, tensor->role, dtype, tensor->axes, dims, NULL);
    operand->consumed = tensor->consumed;
    operand->is_complex = tensor->is_complex;
    operand->axis_names = tensor->axis_names;
    work->byte_count += (double)operand->count * ks_dtype_bytes(dtype);
    return KS_OK;
}

static ks_status describe(const ks_problem *problem, ks_work *work, ks_message *why)
{
    const Signature *signature = problem->data;
    if (!(signature->dtypes & 1U << problem->dtype))
        return ks_fail(why, KS_UNSUPPORTED, "this op has no %s; its types are %s",
                       ks_dtype_name(problem->dtype), signature->dtype_names);
    for (int i = 0; i < signature->tensor_count; i++)
        KS_TRY(add_tensor(&signature->tensors[i], problem, work, why));
    work->flop_count = evaluate(signature->flops, problem);
    work->byte_count = signature->bytes ? evaluate(signature->bytes, problem) : work->byte_count;
    if (!(work->flop_count >= 0 && work->byte_count >= 0 &&
          isfinite(work->flop_count + work->byte_count)))
        return ks_fail(why, KS_ERROR, "the op's formulas give %g flops and %g bytes",
                       work->flop_count, work->byte_count);
    return KS_OK;
}

static const Step *read_formula(const char *text, const ks_param *params, GPtrArray *owner)
{
    const char *postfix = strchr(text, '=');
    g_auto(GStrv) words = g_strsplit(postfix ? postfix + 1 : text, " ", MAX_STEPS);
    Step *steps = g_new0(Step, g_strv_length(words) + 1);
    g_ptr_array_add(owner, steps);
    for (int i = 0; words[i]; i++) {
        Step *step = &steps[i];
        step->symbol = *words[i];
        if (g_ascii_isdigit(step->symbol))
            *step = (Step){'#', g_ascii_strtod(words[i], NULL)};
        for (int param = 0; params[param].name; param++)
            if (g_str_equal(params[param].name, words[i]))
                *step = (Step){'$', .param = param};
    }
    return steps;
}

static Tensor read_tensor(char **words, const ks_param *params, GPtrArray *owner)
{
    gboolean is_complex = g_str_has_prefix(words[1], "complex ");
    const char *type = words[1] + is_complex * strlen("complex ");
    Tensor tensor = {g_str_equal(words[0], "output")   ? KS_OUTPUT
                     : g_str_equal(words[0], "weight") ? KS_WEIGHT
                                                       : KS_ACTIVATION,
                     *type ? (int)ks_dtype_named(type) : -1, g_str_equal(words[0], "consumed"),
                     is_complex};
    for (char **axis = words + 2; *axis; axis++, tensor.axes++) {
        tensor.axis_names[tensor.axes] = ks_intern_printf("%.*s", (int)strcspn(*axis, "="), *axis);
        tensor.extents[tensor.axes] = read_formula(*axis, params, owner);
    }
    return tensor;
}

void ks_signature_read(ks_op *op, GKeyFile *description, const char *group, GPtrArray *owner)
{
    g_auto(GStrv) dtypes = g_key_file_get_string_list(description, group, "dtypes", NULL, NULL);
    g_autofree char *names = g_strjoinv(" ", dtypes);
    g_autofree char *flops = g_key_file_get_string(description, group, "flops", NULL);
    g_autofree char *bytes = g_key_file_get_string(description, group, "bytes", NULL);
    Signature *signature = KS_NEW(Signature, op->params, .dtype_names = ks_intern(names),
                                  .flops = read_formula(flops, op->params, owner),
                                  .bytes = bytes ? read_formula(bytes, op->params, owner) : NULL);
    g_ptr_array_add(owner, signature);
    for (char **name = dtypes; *name; name++)
        signature->dtypes |= 1U << ks_dtype_named(*name);
    for (;;) {
        const char *key = ks_intern_printf("operand.%d", signature->tensor_count);
        g_auto(GStrv) words = g_key_file_get_string_list(description, group, key, NULL, NULL);
        if (!words)
            break;
        signature->tensors[signature->tensor_count++] = read_tensor(words, op->params, owner);
    }
    op->data = signature;
    op->describe = describe;
}
