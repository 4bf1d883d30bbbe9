#include "sweep/filter.h"

#include "sweep/rule.h"

/* Each condition is a rule of its own, so that one key may be narrowed twice. */
static gboolean add_rule(GPtrArray *rules, const char *condition, const KsScope *scope,
                         GError **error)
{
    g_autoptr(GPtrArray) pool = ks_node_pool_new();
    g_auto(KsLayer) layer = {0};
    if (!ks_layer_add_assignment(&layer, pool, condition, error))
        return FALSE;
    KsRule *rule = ks_rule_new(&layer, scope, error);
    if (rule)
        g_ptr_array_add(rules, rule);
    return rule != NULL;
}

static gboolean matches_all(const GPtrArray *rules, const KsCase *record)
{
    for (guint i = 0; i < rules->len; i++)
        if (!ks_rule_matches(rules->pdata[i], record, NULL))
            return FALSE;
    return TRUE;
}

static gboolean filter(GPtrArray *records, const KsSchema *schema, const KsRegistry *registry,
                       const char *const *conditions, GError **error)
{
    KsScope scope = {registry, ks_registry_ops(registry), schema, records};
    g_autoptr(GPtrArray) rules = g_ptr_array_new_with_free_func((GDestroyNotify)ks_rule_free);
    for (; conditions && *conditions; conditions++)
        if (!add_rule(rules, *conditions, &scope, error))
            return FALSE;

    /* The others gather at the end, where the array's own function frees them. */
    guint kept = 0;
    for (guint i = 0; i < records->len; i++) {
        void *record = records->pdata[i];
        if (matches_all(rules, record)) {
            records->pdata[i] = records->pdata[kept];
            records->pdata[kept++] = record;
        }
    }
    g_ptr_array_set_size(records, (int)kept);
    return TRUE;
}

gboolean ks_filter_cases(GPtrArray *cases, const KsRegistry *registry,
                         const char *const *conditions, GError **error)
{
    return filter(cases, &ks_case_schema, registry, conditions, error);
}

gboolean ks_filter_results(GPtrArray *results, const KsRegistry *registry,
                           const char *const *conditions, GError **error)
{
    return filter(results, &ks_result_schema, registry, conditions, error);
}
