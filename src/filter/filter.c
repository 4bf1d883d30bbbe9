#include "filter/filter.h"

#include "filter/rule.h"

static gboolean matches_all(const GPtrArray *rules, const KsCase *record)
{
    for (guint i = 0; i < rules->len; i++)
        if (!ks_rule_matches(rules->pdata[i], record, NULL))
            return FALSE;
    return TRUE;
}

gboolean ks_filter(GPtrArray *records, const KsSchema *schema, const KsRegistry *registry,
                   char **conditions, GError **error)
{
    KsScope scope = {registry, ks_registry_ops(registry), schema, records};
    g_autoptr(GPtrArray) rules = g_ptr_array_new_with_free_func((GDestroyNotify)ks_rule_free);
    for (; conditions && *conditions; conditions++) {
        KsRule *rule = ks_rule_parse(*conditions, &scope, error);
        if (!rule)
            return FALSE;
        g_ptr_array_add(rules, rule);
    }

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
