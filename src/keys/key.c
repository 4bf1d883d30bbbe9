#include "keys/key.h"

#include "model/foreign_names.h"

/* The keys that neither an op nor the table of fields defines. */
static const KsKey fixed_keys[] = {
    {KS_KEY_DTYPE, {KS_FORM_DTYPE, {"dtype"}}},
    {KS_KEY_BACKEND, {KS_FORM_NAME, {"backend"}}},
    {KS_KEY_IMPL, {KS_FORM_NAME, {"impl"}}},
    {KS_KEY_REPEATS, {KS_FORM_PARAM, {"repeats", .type = KS_INT, .min = 1}}},
    {KS_KEY_COLUMN_MAJOR, {KS_FORM_PARAM, {"column_major", .type = KS_BOOL}}},
    {KS_KEY_STRUCTURE, {KS_FORM_NAME, {"name"}}},
    {KS_KEY_STRUCTURE, {KS_FORM_NAME, {"op"}}},
    {KS_KEY_STRUCTURE, {KS_FORM_NAME, {"shapes"}}},
    {KS_KEY_STRUCTURE, {KS_FORM_NAME, {"exclude"}}},
};

static gboolean find_in_op(const ks_op *op, const char *name, KsKey *key)
{
    for (int i = 0; op->params[i].name; i++) {
        if (g_str_equal(op->params[i].name, name)) {
            *key = (KsKey){KS_KEY_PARAM, {KS_FORM_PARAM, op->params[i]}, .index = i};
            return TRUE;
        }
    }
    for (const ks_shorthand *shorthand = op->shorthands; shorthand->name; shorthand++) {
        if (g_str_equal(shorthand->name, name)) {
            /* Its targets' limits are checked case by case. */
            ks_param any_count = {shorthand->name, .type = KS_INT};
            *key = (KsKey){KS_KEY_SHORTHAND, {KS_FORM_PARAM, any_count}, .shorthand = shorthand};
            return TRUE;
        }
    }
    return FALSE;
}

static gboolean has_param(const ks_op *op, const char *name, ks_param_type type)
{
    KsKey key;
    return find_in_op(op, name, &key) && key.kind == KS_KEY_PARAM && key.syntax.param.type == type;
}

static gboolean is_product(const ks_op *op)
{
    return has_param(op, "m", KS_INT) && has_param(op, "n", KS_INT) && has_param(op, "k", KS_INT);
}

static gboolean find_setting(const char *name, KsKey *key)
{
    KS_FOR_EACH_FIELD (field, &ks_case_schema) {
        if (field->setting.name && g_str_equal(field->setting.name, name)) {
            gboolean adapts = field->initial.type == KS_INTEGER && field->initial.integer == -1;
            KsSyntax syntax = {adapts ? KS_FORM_OR_AUTO : KS_FORM_PARAM, field->setting};
            *key = (KsKey){KS_KEY_SETTING, syntax, .field = field};
            return TRUE;
        }
    }
    return FALSE;
}

gboolean ks_key_find(const ks_op *op, const char *name, KsKey *key)
{
    if (find_in_op(op, name, key))
        return TRUE;
    for (size_t i = 0; i < G_N_ELEMENTS(fixed_keys); i++) {
        if (g_str_equal(fixed_keys[i].syntax.param.name, name)) {
            *key = fixed_keys[i];
            return key->kind != KS_KEY_COLUMN_MAJOR || is_product(op);
        }
    }
    if (g_str_has_prefix(name, KS_COLUMN_PREFIX))
        *key = (KsKey){KS_KEY_STRUCTURE, {KS_FORM_NAME, {name}}};
    else if (g_str_has_prefix(name, KS_OPTION_PREFIX))
        *key = (KsKey){KS_KEY_OPTION, {KS_FORM_NAME, {name}}};
    else if (g_str_has_prefix(name, KS_ENV_PREFIX))
        *key = (KsKey){KS_KEY_ENV, {KS_FORM_FREE_TEXT, {name}}};
    else
        return find_setting(name, key);
    return key->kind != KS_KEY_ENV || !op->collective;
}

gboolean ks_key_find_any(const GPtrArray *ops, const char *name, KsKey *key)
{
    KS_FOR_EACH (const ks_op, op, ops)
        if (ks_key_find(op, name, key))
            return TRUE;
    return FALSE;
}

GPtrArray *ks_key_extents(const ks_op *op, const KsKey *key)
{
    GPtrArray *names = g_ptr_array_new();
    if (key->kind == KS_KEY_SHORTHAND) {
        for (const char *const *target = key->shorthand->targets; *target; target++)
            ks_names_add(names, *target);
    } else if (key->kind == KS_KEY_PARAM && key->syntax.param.type == KS_INT) {
        const char *name = key->syntax.param.name;
        for (int axis = 2; has_param(op, name, KS_INT); axis++) {
            ks_names_add(names, name);
            name = ks_intern_printf("%s%d", key->syntax.param.name, axis);
        }
    }
    if (names->len == 1)
        g_ptr_array_set_size(names, 0);
    return names;
}

GPtrArray *ks_problem_keys(const GPtrArray *ops)
{
    GPtrArray *names = g_ptr_array_new();
    KS_FOR_EACH (const ks_op, op, ops) {
        for (const ks_param *param = op->params; param->name; param++)
            ks_names_add(names, param->name);
        for (const ks_shorthand *shorthand = op->shorthands; shorthand->name; shorthand++)
            ks_names_add(names, shorthand->name);
    }
    ks_names_add(names, "dtype");
    return names;
}

GPtrArray *ks_all_keys(const GPtrArray *ops)
{
    GPtrArray *names = ks_problem_keys(ops);
    for (size_t i = 0; i < G_N_ELEMENTS(fixed_keys); i++)
        if (ks_key_find_any(ops, fixed_keys[i].syntax.param.name, &(KsKey){0}))
            ks_names_add(names, fixed_keys[i].syntax.param.name);
    KS_FOR_EACH_FIELD (field, &ks_case_schema)
        if (field->setting.name)
            ks_names_add(names, field->setting.name);
    return names;
}

GPtrArray *ks_key_names(const KsRegistry *registry, const GPtrArray *ops, const char *key)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    if (g_str_equal(key, "op")) {
        KS_FOR_EACH (const ks_op, op, ops)
            ks_names_add(names, op->name);
    } else if (g_str_equal(key, "backend")) {
        KS_FOR_EACH (const KsBackendEntry, backend, registry->backends)
            ks_names_add(names, backend->name);
    } else if (g_str_equal(key, "impl")) {
        KS_FOR_EACH (const KsImplEntry, impl, registry->impls)
            if (g_ptr_array_find((GPtrArray *)ops, ks_registry_op(registry, impl->op), NULL))
                ks_names_add(names, impl->name);
    } else {
        return NULL;
    }
    return g_steal_pointer(&names);
}

const ks_op *ks_op_named(const KsRegistry *registry, const char *typed, KsLocation location,
                         GError **error)
{
    g_autofree char *name = g_ascii_strdown(typed, -1);
    const ks_op *op = ks_registry_op(registry, name);
    g_autofree char *advice = !op && error ? ks_explain_foreign_op(typed) : NULL;
    if (advice) {
        ks_refuse_at(error, location, "there is no op \"%s\"; %s", typed, advice);
    } else if (!op && error) {
        g_autoptr(GPtrArray) names = ks_key_names(registry, registry->ops, "op");
        ks_refuse_name(error, location, "there is no op", typed, names);
    }
    return op;
}

const char *ks_op_names(const GPtrArray *ops)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    KS_FOR_EACH (const ks_op, op, ops)
        ks_names_add(names, op->name);
    return ks_join_names(names, " or ");
}

gboolean ks_refuse_column(GError **error, KsLocation location, const char *typed,
                          const GPtrArray *ops, const KsSchema *schema)
{
    g_autoptr(GPtrArray) names = ks_problem_keys(ops);
    KS_FOR_EACH_FIELD (field, schema)
        ks_names_add(names, field->name);
    guint shorthand; /* is no column, and no use as a suggestion for itself */
    if (g_ptr_array_find_with_equal_func(names, typed, g_str_equal, &shorthand))
        g_ptr_array_remove_index(names, shorthand);
    return ks_refuse_name(error, location, "there is no column or parameter", typed, names);
}
