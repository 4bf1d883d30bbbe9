#include "run/results_file.h"

#include "view/say.h"

KsStore *ks_open_results(const char *path, KsStoreMode mode, const KsRegistry *registry,
                         GError **error)
{
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    KsStore *store = ks_store_open(path, mode, warnings, error);
    if (!store)
        return NULL;
    ks_say_warnings(warnings);
    const GPtrArray *ops = ks_registry_ops(registry);
    for (guint i = 0; i < ops->len; i++)
        for (const ks_param *param = ((const ks_op *)ops->pdata[i])->params; param->name; param++)
            ks_columns_add_param(ks_store_contents(store)->columns, param->name,
                                 ks_param_column_type(param));
    return store;
}
