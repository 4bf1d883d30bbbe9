#include "registry/validate.h"

#include "model/fault.h"
#include "model/records.h"
#include "registry/problem.h"

gboolean ks_refuse_taken(GError **error, const char *what, const char *name, const char *clash)
{
    return ks_refuse(error, "%s \"%s\" %s; rename it, for example to \"my_%s\"", what, name, clash,
                     name);
}

static gboolean validate_name(const char *what, const char *name, GError **error)
{
    if (!name)
        return ks_refuse(error, "one %s has no name", what);
    if (!g_ascii_islower(*name) || name[strspn(name, G_CSET_a_2_z G_CSET_DIGITS "_")])
        return ks_refuse(error, "%s \"%s\" needs a name of a-z, 0-9 and _", what, name);
    return TRUE;
}

static gboolean validate_params(const char *what, const ks_param *params, GError **error)
{
    for (int i = 0; params[i].name; i++) {
        const ks_param *param = &params[i];
        if (i == KS_MAX_PARAMS)
            return ks_refuse(error, "%s \"%s\" is past the limit of %d", what, param->name, i);
        if (!validate_name(what, param->name, error))
            return FALSE;
        if (param->type == KS_CHOICE &&
            (!param->choices ||
             (guint64)param->fallback.integer >= g_strv_length((char **)param->choices)))
            return ks_refuse(error, "%s \"%s\" needs choices that include its fallback", what,
                             param->name);
        for (int j = 0; j < i; j++)
            if (g_str_equal(params[j].name, param->name))
                return ks_refuse(error, "%s \"%s\" is declared twice", what, param->name);
    }
    return TRUE;
}

static gboolean validate_key(const char *what, const char *name, GError **error)
{
    static const char *const sweep_keys[] = {"shapes",  "exclude",  "opt",
                                             "repeats", "columns",  "column_major",
                                             "timeout", "max_time", NULL};
    if (ks_schema_find(&ks_result_schema, name) || g_strv_contains(sweep_keys, name))
        return ks_refuse_taken(error, what, name, "has the name of a column or a sweep key");
    return TRUE;
}

static const ks_param *find_param(const ks_op *op, const char *name)
{
    for (const ks_param *param = op->params; param->name; param++)
        if (g_str_equal(param->name, name))
            return param;
    return NULL;
}

static gboolean validate_column(const ks_param *param, const GPtrArray *known, GError **error)
{
    if (param->min < 0)
        return ks_refuse(error, "parameter \"%s\" may not be negative: its column uses -1 for none",
                         param->name);
    KS_FOR_EACH (const ks_op, other, known) {
        const ks_param *twin = find_param(other, param->name);
        if (twin && (ks_param_column_type(twin) != ks_param_column_type(param) ||
                     (twin->type == KS_STRING) != (param->type == KS_STRING)))
            return ks_refuse_taken(error, "parameter", param->name,
                                   ks_intern_printf("has another type in %s", other->name));
    }
    return validate_key("parameter", param->name, error);
}

static gboolean validate_shorthand(const ks_op *op, const ks_shorthand *shorthand, GError **error)
{
    if (!shorthand->targets || !shorthand->targets[0])
        return ks_refuse(error, "shorthand \"%s\" has no targets", shorthand->name);
    for (const char *const *target = shorthand->targets; *target; target++) {
        const ks_param *param = find_param(op, *target);
        if (!param || param->type != KS_INT)
            return ks_refuse(error, "shorthand \"%s\" sets \"%s\", which is no integer parameter",
                             shorthand->name, *target);
    }
    return validate_key("shorthand", shorthand->name, error);
}

gboolean ks_validate_op(const ks_op *op, const GPtrArray *known, GError **error)
{
    if (!validate_name("op", op->name, error) || !validate_params("parameter", op->params, error))
        return FALSE;
    if (!op->describe)
        return ks_refuse(error, "op %s has no `describe`", op->name);
    const ks_param *group = find_param(op, "group");
    if (op->collective && (!group || group->type != KS_CHOICE))
        return ks_refuse(error, "collective %s needs a choice parameter \"group\"", op->name);
    for (const ks_param *param = op->params; param->name; param++)
        if (!validate_column(param, known, error))
            return FALSE;
    for (const ks_shorthand *shorthand = op->shorthands; shorthand->name; shorthand++)
        if (!validate_shorthand(op, shorthand, error))
            return FALSE;
    return TRUE;
}

gboolean ks_validate_backend(const ks_backend *backend, GError **error)
{
    if (!validate_name("backend", backend->name, error))
        return FALSE;
    gboolean accelerator = backend->count && backend->describe && backend->copy;
    gboolean memory = backend->alloc && backend->free && backend->fill && backend->poison &&
                      backend->scan && backend->gather;
    gboolean timer = !backend->record || (backend->replay && backend->forget);
    gboolean guards = !backend->digest || (backend->compare && backend->copy);
    if (!backend->open || !memory || !timer || !guards ||
        !(accelerator || g_str_equal(backend->name, KS_HOST_BACKEND)))
        return ks_refuse(error, "backend %s lacks a function that plugin.h requires",
                         backend->name);
    return TRUE;
}

gboolean ks_validate_impl(const ks_impl *impl, GError **error)
{
    if (!validate_name("implementation", impl->name, error))
        return FALSE;
    if (g_str_equal(impl->name, "all"))
        return ks_refuse(error, "an implementation may not be called \"all\"");
    if (!impl->op || !impl->backend || !impl->run)
        return ks_refuse(error, "implementation %s needs `op`, `backend` and `run`", impl->name);
    return validate_params("option", impl->options, error);
}
