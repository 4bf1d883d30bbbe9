#include "filter/condition.h"

#include "model/scalar.h"

/* A derived shorthand cannot be worked backwards, so each of its values is tried. */
#define MAX_DERIVED_VALUES 1000

typedef struct {
    KsCondition *condition;
    const KsScope *scope;
    gboolean is_text, is_derived;
    KsType number_type; /* KS_TEXT if it has none. A stored parameter may be named like a column */
    GPtrArray *choices;
    const char *misspelt; /* a text that is none of them */
} Parser;

static const KsSyntax syntaxes[] = {
    [KS_TEXT] = {KS_FORM_NAME},
    [KS_INTEGER] = {KS_FORM_OR_AUTO, {.type = KS_INT, .min = -INFINITY}},
    [KS_FLAG] = {KS_FORM_PARAM, {.type = KS_BOOL}},
    [KS_NUMBER] = {KS_FORM_INTERVAL, {.type = KS_SECONDS, .min = -INFINITY}},
};

static gboolean records_have(const KsScope *scope, const char *key, const char *text)
{
    KsValue value;
    for (guint i = 0; scope->records && i < scope->records->len; i++)
        if (ks_record_lookup(scope->schema, scope->records->pdata[i], key, &value) &&
            value.type == KS_TEXT && (!text || ks_same_text(value.text, text)))
            return TRUE;
    return FALSE;
}

static void add_type(Parser *parser, KsType type)
{
    parser->is_text |= type == KS_TEXT;
    parser->number_type = MAX(parser->number_type, type);
}

static void find_types(Parser *parser)
{
    KsCondition *condition = parser->condition;
    const KsScope *scope = parser->scope;
    KsKey key;
    KsValue value;
    if (ks_is_word_key(condition->key)) {
        parser->is_text = !scope->records || records_have(scope, condition->key, NULL);
        return;
    }
    if (ks_key_find_any(scope->ops, condition->key, &key) && key.kind == KS_KEY_SETTING)
        condition->key = key.field->name;
    const KsField *field = ks_schema_find(scope->schema, condition->key);
    if (field)
        add_type(parser, field->initial.type);
    KS_FOR_EACH (const ks_op, op, scope->ops) {
        if (!ks_key_find(op, condition->key, &key) || key.kind > KS_KEY_SHORTHAND)
            continue;
        add_type(parser, ks_param_column_type(&key.syntax.param));
        condition->is_shorthand |= key.kind == KS_KEY_SHORTHAND;
        parser->is_derived |= key.kind == KS_KEY_SHORTHAND && key.shorthand->derive;
    }
    for (guint i = 0; scope->records && i < scope->records->len; i++)
        if (ks_record_lookup(scope->schema, scope->records->pdata[i], condition->key, &value))
            add_type(parser, value.type);
}

/* Empty where the key takes any text. */
static GPtrArray *list_choices(const char *name, const KsScope *scope)
{
    GPtrArray *names = ks_key_names(scope->registry, scope->ops, name);
    if (names)
        return names;
    names = g_ptr_array_new();
    for (ks_status status = KS_OK; g_str_equal(name, "status") && status <= KS_ERROR; status++)
        ks_names_add(names, ks_status_names[status]);
    for (ks_dtype dtype = KS_F64; g_str_equal(name, "dtype") && dtype < KS_INT32; dtype++)
        ks_names_add(names, ks_dtype_name(dtype));
    KsKey key;
    KS_FOR_EACH (const ks_op, op, scope->ops)
        if (ks_key_find(op, name, &key) && key.syntax.param.type == KS_CHOICE)
            for (const char *const *choice = key.syntax.param.choices; *choice; choice++)
                ks_names_add(names, *choice);
    return names;
}

/* Returns the text as the records would spell it. */
static const char *add_as_text(const Parser *parser, const char *text)
{
    static const KsSyntax empty = {KS_FORM_FREE_TEXT};
    KsCondition *condition = parser->condition;
    ks_dtype dtype;
    if (g_str_equal(condition->key, "dtype") && ks_dtype_parse(text, &dtype, NULL))
        text = ks_dtype_name(dtype);
    gboolean is_any_gpu = g_str_equal(condition->key, "backend") && ks_is_any_gpu(text);
    KS_FOR_EACH (const KsBackendEntry, backend, parser->scope->registry->backends)
        if (is_any_gpu && !g_str_equal(backend->name, KS_HOST_BACKEND))
            ks_series_add(&condition->values, &syntaxes[KS_TEXT], text = backend->name, NULL);
    ks_series_add(&condition->values, *text ? &syntaxes[KS_TEXT] : &empty, text, NULL);
    return text;
}

/* A results file does not tell flags from counts, so --only takes any number for any. */
static gboolean add_as_number(const Parser *parser, const char *text)
{
    static const KsSyntax between_counts = {KS_FORM_INTERVAL, {.type = KS_REAL}};
    KsSeries *series = &parser->condition->values;
    return ks_series_add(series, &syntaxes[parser->number_type], text, NULL) ||
           (parser->scope->records && !parser->is_derived &&
            (ks_series_add(series, &syntaxes[KS_FLAG], text, NULL) ||
             ks_series_add(series, &syntaxes[KS_INTEGER], text, NULL) ||
             ks_series_add(series, &between_counts, text, NULL)));
}

static gboolean add_text(const char *text, void *context, GError **error)
{
    Parser *parser = context;
    KsCondition *condition = parser->condition;
    gboolean is_number = parser->number_type != KS_TEXT && add_as_number(parser, text);
    if (!parser->is_text)
        return is_number ||
               ks_series_add(&condition->values, &syntaxes[parser->number_type], text, error);
    for (KsType type = KS_INTEGER; type <= KS_NUMBER; type++)
        if (ks_is_word_key(condition->key) || strstr(text, ".."))
            ks_series_add(&condition->values, &syntaxes[type], text, NULL);
    text = add_as_text(parser, text);
    if (!is_number && !parser->misspelt && parser->choices->len > 0 &&
        (*text || !parser->scope->records) && !ks_names_have(parser->choices, text) &&
        !records_have(parser->scope, condition->key, text))
        parser->misspelt = ks_intern(text);
    return TRUE;
}

gboolean ks_condition_read(KsCondition *condition, const KsKeyValue *item, const KsScope *scope,
                           GError **error)
{
    condition->scope = *scope;
    condition->key = item->key;
    /* A misspelt name would match nothing, and say nothing. */
    g_autoptr(GPtrArray) choices =
        condition->is_negated ? g_ptr_array_new() : list_choices(item->key, scope);
    Parser parser = {condition, scope, .choices = choices};
    find_types(&parser);
    if (!parser.is_text && parser.number_type == KS_TEXT)
        return ks_is_word_key(item->key)
                   ? ks_refuse_at(error, item->location, "no case sets %s", item->key)
                   : ks_refuse_column(error, item->location, item->key, scope->ops, scope->schema);
    if (ks_node_is_text(&item->value))
        condition->whole = ks_intern(item->value.text);

    KsSyntax syntax = syntaxes[parser.is_text ? KS_TEXT : parser.number_type];
    syntax.param.name = item->key;
    KsKey key; /* a rule names a text parameter as its sweep does: commas make no list */
    if (!scope->records && ks_key_find_any(scope->ops, item->key, &key) &&
        key.syntax.param.type == KS_STRING)
        syntax.param.type = KS_STRING;
    if (g_str_has_prefix(item->key, KS_ENV_PREFIX))
        syntax.form = KS_FORM_FREE_TEXT;
    if (!ks_each_value_text(&syntax, &item->value, add_text, &parser, error))
        return FALSE;
    if (parser.misspelt)
        return ks_refuse_name(error, item->location, ks_intern_printf("there is no %s", item->key),
                              parser.misspelt, choices);
    if (parser.is_derived && condition->values.count > MAX_DERIVED_VALUES)
        return ks_refuse_at(error, item->location,
                            "%s can be matched with at most %d values; give the range a step",
                            item->key, MAX_DERIVED_VALUES);
    return TRUE;
}
