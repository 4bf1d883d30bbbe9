#include "run/results_file.h"

#include "view/say.h"

KsStore *ks_open_results(const char *path, KsStoreMode mode, const KsRegistry *registry,
                         GError **error)
{
    KsStore *store = ks_store_open(path, mode, ks_warn_of, error);
    for (guint i = 0; store && i < registry->ops->len; i++) {
        const ks_op *op = registry->ops->pdata[i];
        for (const ks_param *param = op->params; param->name; param++) {
            KsColumn *column = ks_columns_add_param(ks_store_contents(store)->columns, param->name,
                                                    ks_param_column_type(param));
            column->help = column->help ? column->help : ks_intern(param->help);
        }
    }
    return store;
}
