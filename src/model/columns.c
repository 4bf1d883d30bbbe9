#include "model/columns.h"

void ks_columns_add_field(GArray *columns, const KsField *field)
{
    KsColumn column = {field->name, field, field->initial.type};
    g_array_append_val(columns, column);
}

GArray *ks_columns_new(const KsSchema *schema)
{
    GArray *columns = g_array_new(FALSE, FALSE, sizeof(KsColumn));
    for (int i = 0; i < schema->count; i++)
        ks_columns_add_field(columns, &schema->fields[i]);
    return columns;
}

void ks_columns_add_param(GArray *columns, const char *name, KsType type)
{
    guint position = 0;
    for (guint i = 0; i < columns->len; i++) {
        const KsColumn *column = &g_array_index(columns, KsColumn, i);
        if (g_str_equal(column->name, name))
            return;
        if (!column->field || (position == 0 && g_str_equal(column->name, "problem")))
            position = i + 1;
    }
    KsColumn column = {ks_intern(name), NULL, type};
    g_array_insert_val(columns, position, column);
}

void ks_columns_add_params_of(GArray *columns, const KsCase *spec)
{
    for (int i = 0; i < spec->param_count; i++)
        ks_columns_add_param(columns, spec->params[i].name, spec->params[i].value.type);
}

KsValue ks_column_get(const KsColumn *column, const void *record)
{
    if (column->field)
        return ks_field_get(column->field, record);
    const KsCase *spec = record;
    for (int i = 0; i < spec->param_count; i++) {
        const KsNamedValue *param = &spec->params[i];
        if (param->name[0] == column->name[0] && param->value.type == column->type &&
            g_str_equal(param->name, column->name))
            return param->value;
    }
    return ks_value_none(column->type);
}
