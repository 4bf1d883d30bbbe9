#include "run/results_file.h"

#include "view/say.h"

KsStore *ks_open_results(const char *path, KsStoreMode mode, const KsRegistry *registry,
                         GError **error)
{
    KsStore *store = ks_store_open(path, mode, ks_warn_of, error);
    const GPtrArray *ops = ks_registry_ops(registry);
    for (guint i = 0; store && i < ops->len; i++) {
        const ks_op *op = ops->pdata[i];
        for (const ks_param *param = op->params; param->name; param++) {
            KsColumn *column = ks_columns_add_param(ks_store_contents(store)->columns, param->name,
                                                    ks_param_column_type(param));
            column->help = column->help ? column->help : ks_intern(param->help);
        }
    }
    return store;
}
