#include "filter/rule.h"

#include "filter/condition.h"
#include "keys/key.h"
#include "keys/yaml.h"
#include "registry/problem.h"

struct KsRule {
    const KsRegistry *registry;
    const KsSchema *schema;
    gboolean is_negated;
    gboolean takes_absent; /* a record that lacks the key has the empty text */
    int count;
    KsCondition conditions[];
};

static KsRule *rule_new(const KsLayer *conditions, const KsScope *scope, gboolean is_negated,
                        GError **error)
{
    KsRule *rule = g_malloc0(sizeof *rule + conditions->count * sizeof(KsCondition));
    *rule = (KsRule){scope->registry, scope->schema, is_negated, .count = conditions->count};
    for (int i = 0; i < rule->count; i++) {
        if (!ks_condition_read(&rule->conditions[i], &conditions->items[i], scope, !is_negated,
                               error)) {
            ks_rule_free(rule);
            return NULL;
        }
    }
    return rule;
}

KsRule *ks_rule_new(const KsLayer *conditions, const KsScope *scope, GError **error)
{
    return rule_new(conditions, scope, FALSE, error);
}

KsRule *ks_rule_parse(const char *text, const KsScope *scope, GError **error)
{
    KsLocation location = {0};
    size_t length = strcspn(text, "!=");
    gboolean is_negated = text[length] == '!';
    if (length == 0 || text[length + is_negated] != '=') {
        ks_refuse_at(error, location, "\"%s\" is not KEY=VALUE", text);
        return NULL;
    }
    g_autofree char *key = g_strstrip(g_strndup(text, length));
    g_autofree char *value = g_strstrip(g_strdup(text + length + is_negated + 1));
    g_autoptr(GPtrArray) pool = ks_node_pool_new();
    const KsNode *list = *value == '[' ? ks_yaml_parse(pool, NULL, value, NULL) : NULL;
    KsKeyValue item = {
        ks_intern(key), location, {location, KS_NODE_ARGUMENT, .text = ks_intern(value)}};
    if (list && list->kind == KS_NODE_LIST)
        item.value = *list;
    KsRule *rule = rule_new(&(KsLayer){location, &item, 1}, scope, is_negated, error);
    if (rule) {
        rule->conditions[0].whole = ks_intern(value);
        rule->takes_absent = ks_condition_has(&rule->conditions[0], ks_value_none(KS_TEXT));
    }
    return rule;
}

void ks_rule_free(KsRule *rule)
{
    for (int i = 0; i < rule->count; i++)
        ks_series_clear(&rule->conditions[i].values);
    g_free(rule);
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

static gboolean holds(const KsRule *rule, const KsCondition *condition, const KsCase *record,
                      const KsNamedValue *given)
{
    for (; given && given->name; given++)
        if (g_str_equal(given->name, condition->key))
            return ks_condition_has(condition, given->value);
    const ks_op *op = condition->is_shorthand ? ks_registry_op(rule->registry, record->op) : NULL;
    KsKey key;
    if (op && ks_key_find(op, condition->key, &key) && key.kind == KS_KEY_SHORTHAND)
        return has_shorthand(condition, op, key.shorthand, record);
    KsValue value;
    return ks_record_lookup(rule->schema, record, condition->key, &value)
               ? ks_condition_has(condition, value)
               : rule->takes_absent;
}

gboolean ks_rule_matches(const KsRule *rule, const KsCase *record, const KsNamedValue *given)
{
    for (int i = 0; i < rule->count; i++)
        if (!holds(rule, &rule->conditions[i], record, given))
            return rule->is_negated;
    return !rule->is_negated;
}
