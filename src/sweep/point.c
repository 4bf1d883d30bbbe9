#include "sweep/point.h"

#define MAX_AXES (KS_LEVEL_COUNT * KS_MAX_KEYS)

static void append_word(GString *words, const char *key, KsValue value)
{
    g_autoptr(GString) text = g_string_new(NULL);
    ks_value_append(text, value);
    ks_words_append(words, strchr(key, '.') + 1, text->str);
}

static const char *join_variables(KsNamedValue *variables, int count)
{
    ks_sort_by_name(variables, count);
    g_autoptr(GString) words = g_string_new(NULL);
    for (int i = 0; i < count; i++)
        append_word(words, variables[i].name, variables[i].value);
    return ks_intern(words->str);
}

static gboolean apply_shorthand(KsPoint *point, const KsAxis *axis, int64_t given)
{
    const ks_shorthand *shorthand = axis->key.shorthand;
    KsBinding *params = &point->problem.params;
    int64_t value = shorthand->derive ? shorthand->derive(given, &params->view) : given;
    gboolean fits = TRUE;
    for (int i = 0; params->names[i]; i++) {
        const ks_param *param = &point->grid->op->params[i];
        if (point->grid->owners[i] != axis)
            continue;
        params->values[i].integer = value;
        if ((double)value >= param->min && (param->max == 0 || (double)value <= param->max))
            continue;
        fits = FALSE;
        ks_fail(&point->why, KS_ERROR,
                "%s=%" G_GINT64_FORMAT " makes %s %" G_GINT64_FORMAT ", which is too %s",
                shorthand->name, given, param->name, value,
                (double)value < param->min ? "small" : "large");
    }
    return fits;
}

/* Those that derive their value come last, when the other parameters are known. */
static gboolean apply_shorthands(KsPoint *point)
{
    const GPtrArray *axes = point->grid->common;
    KsNamedValue *given = point->shorthands;
    gboolean fits = TRUE;
    for (int derives = 0; derives <= 1; derives++) {
        for (guint i = 0; i < axes->len; i++) {
            const KsAxis *axis = axes->pdata[i];
            if (axis->key.kind != KS_KEY_SHORTHAND || !!axis->key.shorthand->derive != derives)
                continue;
            KsValue value = ks_series_at(&axis->series, point->cursors[i]);
            *given++ = (KsNamedValue){axis->item.key, value};
            if (fits || !derives)
                fits &= apply_shorthand(point, axis, value.integer);
        }
    }
    given->name = NULL;
    return fits;
}

static void swap_params(KsProblem *problem, const char *first, const char *second)
{
    KsKey a, b;
    if (!ks_key_find(problem->op, first, &a) || !ks_key_find(problem->op, second, &b) ||
        a.kind != KS_KEY_PARAM || b.kind != KS_KEY_PARAM ||
        a.syntax.param.type != b.syntax.param.type)
        return;
    ks_value *values = problem->params.values, kept = values[a.index];
    values[a.index] = values[b.index];
    values[b.index] = kept;
}

void ks_point_describe(KsPoint *point)
{
    const KsGrid *grid = point->grid;
    KsProblem *problem = &point->problem;
    KsNamedValue variables[MAX_AXES];
    int variable_count = 0;
    gboolean is_column_major = FALSE;
    ks_problem_init(problem, grid->op, ks_dtype_named(point->spec.dtype));
    problem->work = (ks_work){0};
    for (guint i = 0; i < grid->common->len; i++) {
        const KsAxis *axis = grid->common->pdata[i];
        const KsKey *key = &axis->key;
        KsValue value = ks_series_at(&axis->series, point->cursors[i]);
        if (key->kind == KS_KEY_PARAM)
            problem->params.values[key->index] = ks_value_to_param(&key->syntax.param, value);
        else if (key->kind == KS_KEY_COLUMN_MAJOR)
            is_column_major = value.integer;
        else if (key->kind == KS_KEY_DTYPE)
            problem->problem.dtype = ks_dtype_named(value.text);
        else if (key->kind == KS_KEY_SETTING)
            ks_field_set(key->field, &point->spec, value);
        else if (key->kind == KS_KEY_ENV)
            variables[variable_count++] = (KsNamedValue){axis->item.key, value};
    }
    if (variable_count > 0)
        point->spec.env = join_variables(variables, variable_count);
    point->why.text[0] = '\0';
    gboolean fits = apply_shorthands(point);
    if (is_column_major) { /* the same memory, read by rows, holds C^T = B^T A^T */
        swap_params(problem, "m", "n");
        swap_params(problem, "trans_a", "trans_b");
    }
    point->exists = fits && ks_problem_describe(problem, &point->why) != KS_ERROR;
}

void ks_case_apply_variant(KsCase *draft, const GPtrArray *axes, const KsCursor *cursors)
{
    if (axes->len == 0)
        return;
    g_autoptr(GString) options = g_string_new(NULL);
    g_autoptr(GString) id_options = g_string_new(NULL);
    for (guint i = 0; i < axes->len; i++) {
        const KsAxis *axis = axes->pdata[i];
        const ks_param *param = &axis->key.syntax.param;
        KsValue value = ks_series_at(&axis->series, cursors[i]);
        if (axis->key.kind == KS_KEY_SETTING) {
            ks_field_set(axis->key.field, draft, value);
            continue;
        }
        append_word(options, axis->item.key, value);
        if (param->required || !ks_value_equal(value, ks_value_from_param(param, param->fallback)))
            append_word(id_options, axis->item.key, value);
    }
    draft->options = ks_intern(options->str);
    draft->id_options = ks_intern(id_options->str);
}
