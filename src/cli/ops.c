#include "cli/commands.h"
#include "executor/probe.h"
#include "keys/key.h"
#include "registry/problem.h"
#include "view/layout.h"

static KsLayout *new_key_layout(void)
{
    KsLayout *layout = ks_layout_new();
    ks_layout_add_columns(layout, FALSE, "key", "values", "default", "", NULL);
    return layout;
}

/* `fallback` is NULL for a key that must be given. */
static void add_key(KsLayout *layout, const char *prefix, const ks_param *param,
                    const KsValue *fallback)
{
    static const char *const kinds[] = {
        [KS_INT] = "integer",  [KS_BOOL] = "true, false",  [KS_REAL] = "number",
        [KS_SECONDS] = "time", [KS_FRACTION] = "fraction", [KS_STRING] = "text"};
    g_autofree char *choices =
        param->type == KS_CHOICE ? g_strjoinv(", ", (char **)param->choices) : NULL;
    g_autoptr(GString) text = g_string_new(fallback ? "" : "required");
    if (fallback && ks_value_equal(*fallback, ks_value_none(KS_INTEGER)))
        g_string_assign(text, "auto");
    else if (fallback)
        ks_value_append(text, *fallback);
    ks_layout_add_printf(layout, "%s%s", prefix, param->name);
    ks_layout_add(layout, choices ? choices : kinds[param->type]);
    ks_layout_add(layout, text->str);
    ks_layout_add(layout, param->help ? param->help : "");
}

static void add_params(KsLayout *layout, const char *prefix, const ks_param *params)
{
    for (const ks_param *param = params; param->name; param++) {
        KsValue fallback = ks_value_from_param(param, param->fallback);
        add_key(layout, prefix, param, param->required ? NULL : &fallback);
    }
}

static gboolean takes_type(const ks_op *op, ks_dtype dtype, int64_t size)
{
    KsProblem problem;
    ks_message why;
    ks_problem_init(&problem, op, dtype);
    for (int i = 0; op->params[i].name; i++)
        if (op->params[i].required && op->params[i].type == KS_INT)
            problem.params.values[i].integer = MAX((int64_t)op->params[i].min, size);
    return ks_problem_describe(&problem, &why) != KS_UNSUPPORTED;
}

/* Those that the op defines; an implementation may have fewer. Two sizes are asked, since an op may
 * refuse its smallest problem in a type that it has: one byte holds no f32. */
static void add_types(KsLayout *layout, const ks_op *op)
{
    g_autoptr(GString) names = g_string_new("");
    for (ks_dtype dtype = KS_F64; dtype < KS_INT32; dtype++)
        if (takes_type(op, dtype, 1) || takes_type(op, dtype, 64))
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", ks_dtype_name(dtype));
    ks_layout_add(layout, "dtype");
    ks_layout_add(layout, names->str);
    ks_layout_add(layout, "f32");
    ks_layout_add(layout, "the elements' type");
}

static void print_keys(const ks_op *op)
{
    g_autoptr(KsLayout) layout = new_key_layout();
    add_params(layout, "", op->params);
    for (const ks_shorthand *shorthand = op->shorthands; shorthand->name; shorthand++) {
        ks_layout_add(layout, shorthand->name);
        ks_layout_add(layout, "integer");
        ks_layout_add(layout, "");
        ks_layout_add(layout, shorthand->help ? shorthand->help : "");
    }
    add_types(layout, op);
    ks_layout_print(layout);
}

/* Why a backend has no device here, or NULL. `known` saves asking twice. */
static const char *why_no_device(const KsRegistry *registry, const char *name, GHashTable *known)
{
    if (!g_hash_table_contains(known, name)) {
        g_autoptr(GPtrArray) devices = g_ptr_array_new_with_free_func(g_free);
        const char *reason =
            ks_probe(registry, ks_registry_backend(registry, name), devices, NULL, NULL);
        g_hash_table_insert(known, (char *)name,
                            devices->len == 0 && *reason ? (char *)reason : NULL);
    }
    return g_hash_table_lookup(known, name);
}

static void print_impls(const KsRegistry *registry, const ks_op *op, GHashTable *reasons)
{
    g_autoptr(KsLayout) layout = ks_layout_new();
    ks_layout_add_columns(layout, FALSE, "impl", "backend", "", "", NULL);
    g_autoptr(KsLayout) options = new_key_layout();
    g_autoptr(GHashTable) with_default = g_hash_table_new(g_str_hash, g_str_equal);
    KS_FOR_EACH (const KsImplEntry, entry, registry->impls) {
        if (!g_str_equal(entry->op, op->name))
            continue;
        g_autoptr(GError) error = NULL;
        const ks_impl *impl = ks_impl_load(entry, &error);
        const char *reason = impl ? ks_impl_why_missing(registry, entry) : error->message;
        reason = reason ? reason : why_no_device(registry, entry->backend, reasons);
        gboolean is_default = !entry->missing && !entry->is_last_resort &&
                              g_hash_table_add(with_default, (char *)entry->backend);
        ks_layout_add(layout, entry->name);
        ks_layout_add(layout, entry->backend);
        ks_layout_add(layout, reason ? "unavailable" : is_default ? "default" : "");
        ks_layout_add(layout, reason ? reason : impl && impl->help ? impl->help : "");
        g_autofree char *prefix = g_strconcat(entry->name, ": opt.", NULL);
        if (impl)
            add_params(options, prefix, impl->options);
    }
    ks_layout_print(layout);
    ks_layout_print(options);
}

static void print_settings(void)
{
    g_autoptr(KsLayout) layout = new_key_layout();
    KS_FOR_EACH_FIELD (field, &ks_case_schema) {
        ks_param setting = field->setting;
        setting.help = field->help;
        if (setting.name)
            add_key(layout, "", &setting, &field->initial);
    }
    puts("Settings of every op, beside backend, impl, shapes, columns, column_major, repeats, "
         "opt.NAME and env.NAME:");
    ks_layout_print(layout);
}

gboolean ks_command_ops(const KsOptions *options, GError **error)
{
    const KsRegistry *registry = options->request.registry;
    const char *wanted = options->request.words[0];
    const ks_op *only = wanted ? ks_op_named(registry, wanted, (KsLocation){0}, error) : NULL;
    if (wanted && !only)
        return FALSE;
    g_autoptr(GHashTable) reasons = g_hash_table_new(g_str_hash, g_str_equal);
    KS_FOR_EACH (const ks_op, op, registry->ops) {
        if (wanted && op != only)
            continue;
        printf("%s (L%d): %s\n", op->name, op->tier, op->help ? op->help : "");
        print_keys(op);
        print_impls(registry, op, reasons);
        putchar('\n');
    }
    print_settings();
    return TRUE;
}
