#include "model/columns.h"

static KsColumn *find_titled(GArray *columns, const char *title)
{
    KS_FOR_EACH_STRUCT (KsColumn, column, columns)
        if (g_str_equal(column->title, title))
            return column;
    return NULL;
}

static const char *free_title(GArray *columns, const char *title)
{
    while (find_titled(columns, title))
        title = ks_intern_printf(KS_OWN_PREFIX "%s", title);
    return title;
}

void ks_columns_add_field(GArray *columns, const KsField *field)
{
    KsColumn column = {
        field->name, field,          field->initial.type, free_title(columns, field->name),
        field->role, field->initial, field->unit,         field->help};
    g_array_append_val(columns, column);
}

GArray *ks_columns_new(const KsSchema *schema)
{
    GArray *columns = g_array_new(FALSE, FALSE, sizeof(KsColumn));
    KS_FOR_EACH_FIELD (field, schema)
        ks_columns_add_field(columns, field);
    return columns;
}

static KsColumn *insert_param(GArray *columns, const char *name, KsType type)
{
    guint position = 0;
    for (guint i = 0; i < columns->len; i++) {
        KsColumn *column = &g_array_index(columns, KsColumn, i);
        if (!column->field || (position == 0 && g_str_equal(column->name, "problem")))
            position = i + 1;
        if (column->field && g_str_equal(column->title, name))
            column->title = free_title(columns, name);
    }
    KsColumn column = {
        name, NULL, type, free_title(columns, name), KS_ROLE_PARAMETER, ks_value_none(type)};
    g_array_insert_val(columns, position, column);
    return &g_array_index(columns, KsColumn, position);
}

KsColumn *ks_columns_add_param(GArray *columns, const char *name, KsType type)
{
    KS_FOR_EACH_STRUCT (KsColumn, column, columns)
        if (!column->field && column->type == type && column->name[0] == name[0] &&
            g_str_equal(column->name, name))
            return column;
    return insert_param(columns, ks_intern(name), type);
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
    return column->initial;
}
