/* Whether a record meets a condition. */
#include "filter/condition.h"
#include "model/scalar.h"
#include "registry/problem.h"

static gboolean has_text(const KsCondition *condition, const char *text)
{
    return (condition->whole && ks_same_text(condition->whole, text)) ||
           ks_series_has_text(&condition->values, text);
}

static gboolean has_any_name(const KsCondition *condition, const char *text)
{
    if (!g_str_equal(condition->key, "name") || !strstr(text, KS_NAME_SEPARATOR))
        return FALSE;
    g_auto(GStrv) names = g_strsplit(text, KS_NAME_SEPARATOR, -1);
    for (char **name = names; *name; name++)
        if (has_text(condition, *name))
            return TRUE;
    return FALSE;
}

/* Options and variables are kept as text. An option's is canonical, and a flag is 0 or 1. */
static gboolean has_by_looks(const KsCondition *condition, const char *text)
{
    static const ks_param number = {.type = KS_REAL, .min = -INFINITY};
    gboolean has_numbers = FALSE, is_true = g_str_equal(text, "true");
    for (int i = 0; i < condition->values.range_count; i++)
        has_numbers |= condition->values.ranges[i].first.type != KS_TEXT;
    ks_value value = {.real = is_true};
    if (!has_numbers ||
        !(is_true || g_str_equal(text, "false") || ks_scalar_parse(&number, text, &value, NULL)))
        return FALSE;
    return ks_series_has(&condition->values, (KsValue){KS_NUMBER, .number = value.real});
}

gboolean ks_condition_has(const KsCondition *condition, KsValue value)
{
    if (value.type != KS_TEXT)
        return ks_series_has(&condition->values, value);
    return has_text(condition, value.text) || has_any_name(condition, value.text) ||
           has_by_looks(condition, value.text);
}

static gboolean targets_equal(const ks_shorthand *shorthand, const KsCase *record, int64_t integer)
{
    KsValue value;
    for (const char *const *target = shorthand->targets; *target; target++)
        if (!ks_case_lookup(record, *target, &value) ||
            !ks_value_equal(value, (KsValue){KS_INTEGER, .integer = integer}))
            return FALSE;
    return TRUE;
}

static gboolean derives_to(const KsSeries *series, const ks_op *op, const ks_shorthand *shorthand,
                           const KsCase *record)
{
    KsBinding params;
    ks_binding_init(&params, op->params);
    for (int i = 0; op->params[i].name; i++) {
        const ks_param *param = &op->params[i];
        KsValue value;
        if (!ks_case_lookup(record, param->name, &value) ||
            value.type != ks_param_column_type(param) ||
            (param->type == KS_CHOICE && !g_strv_contains(param->choices, value.text)))
            return FALSE;
        params.values[i] = ks_value_to_param(param, value);
    }
    KsCursor cursor = {0};
    do {
        KsValue given = ks_series_at(series, cursor);
        if (given.type == KS_INTEGER && given.integer >= 0 &&
            targets_equal(shorthand, record, shorthand->derive(given.integer, &params.view)))
            return TRUE;
    } while (ks_series_next(series, &cursor));
    return FALSE;
}

static gboolean has_shorthand(const KsCondition *condition, const ks_op *op,
                              const ks_shorthand *shorthand, const KsCase *record)
{
    const KsSeries *series = &condition->values;
    KsValue value;
    if (shorthand->derive)
        return derives_to(series, op, shorthand, record);
    return ks_case_lookup(record, shorthand->targets[0], &value) && ks_series_has(series, value) &&
           targets_equal(shorthand, record, value.integer);
}

gboolean ks_condition_holds(const KsCondition *condition, const KsCase *record,
                            const KsNamedValue *given)
{
    for (; given && given->name; given++)
        if (g_str_equal(given->name, condition->key))
            return ks_condition_has(condition, given->value);
    const ks_op *op =
        condition->is_shorthand ? ks_registry_op(condition->scope.registry, record->op) : NULL;
    KsKey key;
    if (op && ks_key_find(op, condition->key, &key) && key.kind == KS_KEY_SHORTHAND)
        return has_shorthand(condition, op, key.shorthand, record);
    KsValue value;
    return ks_record_lookup(condition->scope.schema, record, condition->key, &value)
               ? ks_condition_has(condition, value)
               : condition->takes_absent;
}
