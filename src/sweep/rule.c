#include "sweep/rule.h"

#include "model/scalar.h"
#include "registry/problem.h"
#include "sweep/key.h"

/* A derived shorthand cannot be worked backwards, so each of its values is tried. */
#define MAX_DERIVED_VALUES 1000

/* Records differ in the type they give a key, so VALUE is read in every type that it fits. */
typedef struct {
    const char *key;   /* as the records name it */
    const char *whole; /* VALUE uncut, as a model or a message may hold commas; or NULL */
    KsSeries as[KS_NUMBER + 1];
} Condition;

struct KsRule {
    const KsRegistry *registry;
    gboolean of_results;
    int count;
    Condition conditions[];
};

static gboolean lookup(gboolean of_results, const KsCase *record, const char *key, KsValue *value)
{
    return of_results ? ks_result_lookup((const KsResult *)record, key, value)
                      : ks_case_lookup(record, key, value);
}

static gboolean is_word_key(const char *key)
{
    return g_str_has_prefix(key, KS_OPTION_PREFIX) || g_str_has_prefix(key, KS_ENV_PREFIX);
}

/* Whether some record has the key; with the value `text`, unless that is NULL. */
static gboolean find_in_records(const KsScope *scope, const char *key, const char *text,
                                KsValue *value)
{
    for (guint i = 0; scope->records && i < scope->records->len; i++)
        if (lookup(scope->schema == &ks_result_schema, scope->records->pdata[i], key, value) &&
            (!text || (value->type == KS_TEXT && g_ascii_strcasecmp(value->text, text) == 0)))
            return TRUE;
    return FALSE;
}

static gboolean refuse_key(const KsItem *item, const KsScope *scope, GError **error)
{
    if (is_word_key(item->key))
        return ks_refuse_at(error, item->place, "no case sets %s", item->key);
    g_autoptr(GPtrArray) names = ks_problem_keys(scope->ops);
    for (int i = 0; i < scope->schema->count; i++)
        ks_names_add(names, scope->schema->fields[i].name);
    return ks_refuse_name(error, item->place, "there is no column or parameter", item->key, names);
}

/* Gives the condition its key, and says which type VALUE has to fit. */
static gboolean resolve_key(Condition *condition, const KsItem *item, const KsScope *scope,
                            KsType *type, GError **error)
{
    KsKey key;
    KsValue value;
    gboolean known = ks_key_find_any(scope->ops, item->key, &key);
    condition->key = known && key.kind == KS_KEY_SETTING ? key.field->name : item->key;
    const KsField *field = ks_schema_find(scope->schema, condition->key);
    if (field)
        *type = field->initial.type;
    else if (known && key.kind <= KS_KEY_SHORTHAND)
        *type = ks_param_column_type(&key.domain.param);
    else if (find_in_records(scope, item->key, NULL, &value))
        *type = value.type;
    else if (is_word_key(item->key) && !scope->records)
        *type = KS_TEXT;
    else
        return refuse_key(item, scope, error);
    return TRUE;
}

static gboolean read_as(Condition *condition, const KsItem *item, KsType type, GError **error)
{
    static const KsDomain domains[] = {
        [KS_TEXT] = {KS_FORM_FREE_TEXT},
        [KS_INTEGER] = {KS_FORM_OR_AUTO, {.type = KS_INT, .min = -INFINITY}},
        [KS_FLAG] = {KS_FORM_PARAM, {.type = KS_BOOL}},
        [KS_NUMBER] = {KS_FORM_INTERVAL, {.type = KS_SECONDS, .min = -INFINITY}},
    };
    KsDomain domain = domains[type];
    domain.param.name = item->key;
    if (type == KS_TEXT && !is_word_key(item->key) && !ks_node_is_empty(&item->value))
        domain.form = g_str_equal(item->key, "dtype") ? KS_FORM_DTYPE : KS_FORM_NAME;
    if (type == KS_NUMBER && !g_str_has_suffix(condition->key, "_s")) {
        if (ks_series_parse(&condition->as[type], &domain, &item->value, NULL))
            return TRUE;
        domain.param.type = KS_FRACTION;
    }
    return ks_series_parse(&condition->as[type], &domain, &item->value, error);
}

static void add_status_names(GPtrArray *names)
{
    g_autoptr(KsResult) result = ks_result_new(NULL);
    for (ks_status status = KS_OK; status <= KS_ERROR; status++) {
        ks_result_set_status(result, status, "");
        ks_names_add(names, result->status);
    }
}

/* Empty where the key takes any text. */
static GPtrArray *list_choices(const char *name, const KsScope *scope)
{
    GPtrArray *names = ks_key_names(scope->registry, scope->ops, name);
    if (names)
        return names;
    names = g_ptr_array_new();
    if (g_str_equal(name, "status"))
        add_status_names(names);
    KsKey key;
    for (guint i = 0; i < scope->ops->len; i++)
        if (ks_key_find(scope->ops->pdata[i], name, &key) && key.domain.param.type == KS_CHOICE)
            for (const char *const *choice = key.domain.param.choices; *choice; choice++)
                ks_names_add(names, *choice);
    return names;
}

/* A misspelt name would match nothing, and say nothing. */
static gboolean check_choices(const Condition *condition, const KsItem *item, const KsScope *scope,
                              GError **error)
{
    const KsSeries *series = &condition->as[KS_TEXT];
    g_autoptr(GPtrArray) choices = list_choices(item->key, scope);
    for (int i = 0; choices->len > 0 && i < series->span_count; i++) {
        const char *text = series->spans[i].first.text;
        KsValue found;
        if (ks_names_have(choices, text) || find_in_records(scope, item->key, text, &found))
            continue;
        g_autofree char *lead = g_strdup_printf("there is no %s", item->key);
        return ks_refuse_name(error, item->place, lead, text, choices);
    }
    return TRUE;
}

static gboolean check_derived(const Condition *condition, const KsItem *item, const KsScope *scope,
                              GError **error)
{
    KsKey key;
    for (guint i = 0; i < scope->ops->len; i++)
        if (ks_key_find(scope->ops->pdata[i], item->key, &key) && key.kind == KS_KEY_SHORTHAND &&
            key.shorthand->derive && condition->as[KS_INTEGER].count > MAX_DERIVED_VALUES)
            return ks_refuse_at(error, item->place,
                                "%s can be matched with at most %d values; give the range a step",
                                item->key, MAX_DERIVED_VALUES);
    return TRUE;
}

static gboolean read_condition(Condition *condition, const KsItem *item, const KsScope *scope,
                               GError **error)
{
    KsType expected = KS_TEXT;
    if (!resolve_key(condition, item, scope, &expected, error) ||
        !read_as(condition, item, expected, error))
        return FALSE;
    for (KsType type = KS_TEXT; is_word_key(item->key) && type <= KS_NUMBER; type++)
        if (type != expected)
            read_as(condition, item, type, NULL);
    if (expected != KS_TEXT)
        return check_derived(condition, item, scope, error);
    condition->whole = ks_node_is_text(&item->value) ? ks_intern(item->value.text) : NULL;
    return check_choices(condition, item, scope, error);
}

KsRule *ks_rule_new(const KsLayer *conditions, const KsScope *scope, GError **error)
{
    KsRule *rule = g_malloc0(sizeof *rule + conditions->count * sizeof(Condition));
    rule->registry = scope->registry;
    rule->of_results = scope->schema == &ks_result_schema;
    rule->count = conditions->count;
    for (int i = 0; i < rule->count; i++) {
        if (!read_condition(&rule->conditions[i], &conditions->items[i], scope, error)) {
            ks_rule_free(rule);
            return NULL;
        }
    }
    return rule;
}

void ks_rule_free(KsRule *rule)
{
    for (int i = 0; i < rule->count; i++)
        for (KsType type = KS_TEXT; type <= KS_NUMBER; type++)
            ks_series_clear(&rule->conditions[i].as[type]);
    g_free(rule);
}

static gboolean has_value(const Condition *condition, KsValue value)
{
    if (value.type == KS_TEXT && condition->whole && g_str_equal(condition->whole, value.text))
        return TRUE;
    return ks_series_has(&condition->as[value.type], value);
}

/* Options and variables are kept as text. An option's is canonical, so its looks give its type. */
static gboolean has_word(const Condition *condition, const char *text)
{
    static const ks_param types[] = {{.type = KS_INT, .min = -INFINITY},
                                     {.type = KS_REAL, .min = -INFINITY}};
    gboolean is_true = g_str_equal(text, "true");
    if (is_true || g_str_equal(text, "false"))
        return has_value(condition, (KsValue){KS_FLAG, .integer = is_true});
    ks_value value;
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        if (ks_scalar_parse(&types[i], text, &value, NULL) &&
            has_value(condition, ks_value_from_param(&types[i], value)))
            return TRUE;
    return FALSE;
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
            (value.type == KS_TEXT && !g_strv_contains(param->choices, value.text)))
            return FALSE;
        params.values[i] = ks_value_to_param(param, value);
    }
    KsCursor cursor = {0};
    do {
        int64_t given = ks_series_at(series, cursor).integer;
        if (given >= 0 && targets_equal(shorthand, record, shorthand->derive(given, &params.view)))
            return TRUE;
    } while (ks_series_next(series, &cursor));
    return FALSE;
}

static gboolean has_shorthand(const KsRule *rule, const Condition *condition, const KsCase *record)
{
    const ks_op *op = ks_registry_op(rule->registry, record->op);
    KsKey key;
    KsValue value;
    if (!op || !ks_key_find(op, condition->key, &key) || key.kind != KS_KEY_SHORTHAND ||
        condition->as[KS_INTEGER].count == 0)
        return FALSE;
    if (key.shorthand->derive)
        return derives_to(&condition->as[KS_INTEGER], op, key.shorthand, record);
    return ks_case_lookup(record, key.shorthand->targets[0], &value) &&
           has_value(condition, value) && targets_equal(key.shorthand, record, value.integer);
}

static gboolean holds(const KsRule *rule, const Condition *condition, const KsCase *record,
                      const KsNamedValue *given)
{
    for (; given && given->name; given++)
        if (g_str_equal(given->name, condition->key))
            return has_value(condition, given->value);
    KsValue value;
    if (!lookup(rule->of_results, record, condition->key, &value))
        return has_shorthand(rule, condition, record);
    return has_value(condition, value) ||
           (is_word_key(condition->key) && has_word(condition, value.text));
}

gboolean ks_rule_matches(const KsRule *rule, const KsCase *record, const KsNamedValue *given)
{
    for (int i = 0; i < rule->count; i++)
        if (!holds(rule, &rule->conditions[i], record, given))
            return FALSE;
    return TRUE;
}
