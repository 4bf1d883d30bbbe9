#include "filter/filter.h"

#include "filter/condition.h"
#include "keys/yaml.h"

#define MAX_EXCLUDE_RULES 1000 /* of one list; each is tried on each case */

static void clear_condition(void *condition)
{
    ks_series_clear(&((KsCondition *)condition)->values);
}

/* A rule is conditions that must all hold. */
static GArray *rule_new(guint count)
{
    GArray *rule = g_array_new(FALSE, TRUE, sizeof(KsCondition));
    g_array_set_clear_func(rule, clear_condition);
    return g_array_set_size(rule, count);
}

static gboolean matches(const GArray *rule, const KsCase *record, const KsNamedValue *given)
{
    KS_FOR_EACH_STRUCT (const KsCondition, condition, rule)
        if (ks_condition_holds(condition, record, given) == condition->is_negated)
            return FALSE;
    return TRUE;
}

static gboolean parse(KsCondition *condition, const char *text, const KsScope *scope,
                      GError **error)
{
    size_t length = strcspn(text, "!=");
    condition->is_negated = text[length] == '!';
    if (length == 0 || text[length + condition->is_negated] != '=')
        return ks_refuse_at(error, (KsLocation){0}, "\"%s\" is not KEY=VALUE", text);
    g_autofree char *key = g_strstrip(g_strndup(text, length));
    g_autofree char *value = g_strstrip(g_strdup(text + length + condition->is_negated + 1));
    g_autoptr(GPtrArray) pool = g_ptr_array_new_with_free_func(g_free);
    const KsNode *list = *value == '[' ? ks_yaml_parse(pool, NULL, value, NULL) : NULL;
    KsKeyValue item = {ks_intern(key), .value = {.kind = KS_NODE_ARGUMENT, .text = value}};
    if (list && list->kind == KS_NODE_LIST)
        item.value = *list;
    if (!ks_condition_read(condition, &item, scope, error))
        return FALSE;
    condition->whole = ks_intern(value);
    condition->takes_absent = ks_condition_has(condition, ks_value_none(KS_TEXT));
    return TRUE;
}

gboolean ks_filter(GPtrArray *records, const KsSchema *schema, const KsRegistry *registry,
                   char **conditions, GError **error)
{
    KsScope scope = {registry, registry->ops, schema, records};
    g_autoptr(GArray) rule = rule_new(conditions ? g_strv_length(conditions) : 0);
    for (guint i = 0; conditions && conditions[i]; i++)
        if (!parse(&g_array_index(rule, KsCondition, i), conditions[i], &scope, error))
            return FALSE;

    /* The others gather at the end, where the array's own function frees them. */
    guint kept = 0;
    for (guint i = 0; i < records->len; i++) {
        void *record = records->pdata[i];
        if (matches(rule, record, NULL)) {
            records->pdata[i] = records->pdata[kept];
            records->pdata[kept++] = record;
        }
    }
    g_ptr_array_set_size(records, (int)kept);
    return TRUE;
}

gboolean ks_exclude_read(GPtrArray *rules, const KsLayer *layer, const KsRegistry *registry,
                         const GPtrArray *ops, GError **error)
{
    const KsKeyValue *item = ks_layer_find(layer, "exclude");
    if (item && ks_node_length(&item->value) > MAX_EXCLUDE_RULES)
        return ks_refuse_at(error, item->location,
                            "more than the limit of %d rules; a rule takes lists and ranges too",
                            MAX_EXCLUDE_RULES);
    KsScope scope = {registry, ops, &ks_case_schema};
    for (int i = 0; item && i < ks_node_length(&item->value); i++) {
        g_auto(KsLayer) keys = {0};
        if (!ks_layer_from_map(&keys, ks_node_at(&item->value, i), "an exclude rule", error))
            return FALSE;
        if (keys.count == 0)
            return ks_refuse_at(error, keys.location, "an empty rule would exclude every case");
        GArray *rule = rule_new(keys.count);
        g_ptr_array_add(rules, rule);
        for (int j = 0; j < keys.count; j++)
            if (!ks_condition_read(&g_array_index(rule, KsCondition, j), &keys.items[j], &scope,
                                   error))
                return FALSE;
    }
    return TRUE;
}

gboolean ks_is_excluded(const GPtrArray *rules, const KsCase *spec, const KsNamedValue *given)
{
    KS_FOR_EACH (const GArray, rule, rules)
        if (matches(rule, spec, given))
            return TRUE;
    return FALSE;
}
