#include "registry/registry.h"

#include "model/fault.h"
#include "model/value.h"
#include "registry/description.h"
#include "registry/validate.h"

#define NO_PYTHON_HERE "Python does not run in a rank"

static const ks_param no_params[1];

/* Stands in for Python's code in a rank. */
static ks_status refuse_run(ks_task *task, void *const *operands, void *stream)
{
    return ks_fail(&task->why, KS_UNSUPPORTED, NO_PYTHON_HERE);
}

static ks_impl completed(ks_impl impl, const KsModule *module)
{
    impl.options = impl.options ? impl.options : no_params;
    impl.run = !impl.run && module->is_python ? refuse_run : impl.run;
    return impl;
}

static void add_impl(KsRegistry *registry, ks_impl impl, KsModule *module, const char *missing)
{
    const ks_op *op = ks_registry_op(registry, impl.op);
    gboolean is_last_resort = ks_module_is_on_request(module) && !(op && op->python) &&
                              !g_str_equal(impl.backend, KS_TORCH_BACKEND);
    g_ptr_array_add(registry->impls, KS_NEW(KsImplEntry, impl.name, impl.op, impl.backend, missing,
                                            module, impl, is_last_resort));
}

static KsModule *add_module(KsRegistry *registry, const char *path)
{
    KsModule *module = ks_module_new(path, registry->ops);
    g_ptr_array_add(registry->modules, module);
    return module;
}

static KsModule *find_module(const KsRegistry *registry, const char *path)
{
    KS_FOR_EACH (KsModule, module, registry->modules)
        if (g_str_equal(module->path, path))
            return module;
    return NULL;
}

/* modules.ini and an op's `python` may name the same file. */
static KsModule *shipped_module(KsRegistry *registry, const char *path)
{
    KsModule *module = find_module(registry, path);
    return module ? module : add_module(registry, path);
}

static gboolean define_op(KsRegistry *registry, ks_op op, GError **error)
{
    static const ks_shorthand no_shorthands[1];
    op.params = op.params ? op.params : no_params;
    op.shorthands = op.shorthands ? op.shorthands : no_shorthands;
    if (!ks_validate_op(&op, registry->ops, error))
        return FALSE;
    if (ks_registry_op(registry, op.name))
        return ks_refuse_taken(error, "op", op.name, "is defined already");
    if (op.python && !find_module(registry, op.python)) {
        const char *path = ks_intern_printf("%s/python/%s", registry->module_dir, op.python);
        op.python = shipped_module(registry, path)->path;
    }
    g_ptr_array_add(registry->ops, g_memdup2(&op, sizeof op));
    return TRUE;
}

static gboolean define_backend(KsRegistry *registry, const ks_backend *backend, KsModule *module,
                               GError **error)
{
    if (!ks_validate_backend(backend, error))
        return FALSE;
    if (ks_registry_backend(registry, backend->name) || g_str_equal(backend->name, KS_ANY_GPU))
        return ks_refuse_taken(error, "backend", backend->name, "is defined already");
    g_ptr_array_add(registry->backends, KS_NEW(KsBackendEntry, backend->name, NULL, module));
    return TRUE;
}

static gboolean define_impl(KsRegistry *registry, const ks_impl *impl, KsModule *module,
                            const char *missing, GError **error)
{
    ks_impl whole = completed(*impl, module);
    if (!ks_validate_impl(&whole, error))
        return FALSE;
    if (!ks_registry_backend(registry, impl->backend))
        return ks_refuse(error,
                         "implementation %s is for the backend %s, which is unknown; "
                         "name the plugin that defines it first",
                         impl->name, impl->backend);
    const ks_op *op = ks_registry_op(registry, impl->op);
    if (module->is_python && op && op->collective)
        return ks_refuse(error, "%s is a collective, which Python cannot implement", impl->op);
    if (ks_registry_impl(registry, impl->op, impl->backend, impl->name))
        return ks_refuse_taken(
            error, "implementation", impl->name,
            ks_intern_printf("is defined already for %s on %s", impl->op, impl->backend));
    add_impl(registry, whole, module, missing);
    return TRUE;
}

static gboolean open_now(KsRegistry *registry, KsModule *module, GError **error)
{
    const ks_module *exported = ks_module_open(module, error);
    if (!exported)
        return FALSE;
    gboolean added = TRUE;
    for (int i = 0; added && exported->ops && exported->ops[i]; i++)
        added = define_op(registry, *exported->ops[i], error);
    for (int i = 0; added && exported->backends && exported->backends[i]; i++)
        added = define_backend(registry, exported->backends[i], module, error);
    for (int i = 0; added && exported->impls && exported->impls[i]; i++)
        added = define_impl(registry, exported->impls[i], module, NULL, error);
    if (!added)
        g_prefix_error(error, "%s: ", module->path);
    return added;
}

static gboolean add_described(KsRegistry *registry, KsModule *module, GError **error)
{
    if (ks_module_fact(module, "refused"))
        return ks_refuse(error, "%s", ks_module_fact(module, "refused"));
    g_autoptr(GArray) ops = ks_module_described_ops(module);
    KS_FOR_EACH_STRUCT (const ks_op, op, ops) {
        if (!define_op(registry, *op, error)) {
            g_prefix_error(error, "%s: ", ks_module_op_origin(module, op->name));
            return FALSE;
        }
    }
    g_autoptr(GArray) impls = ks_module_described_impls(module);
    KS_FOR_EACH_STRUCT (const ks_impl, impl, impls) {
        if (!define_impl(registry, impl, module, ks_module_fact(module, "missing"), error)) {
            g_prefix_error(error, "%s: ", module->path);
            return FALSE;
        }
    }
    return TRUE;
}

/* They come after all that were declared, which take their place by name or as the default. */
static void add_rivals(KsRegistry *registry, KsModule *module)
{
    g_autoptr(GArray) rivals = ks_module_described_rivals(module);
    KS_FOR_EACH_STRUCT (const ks_impl, rival, rivals)
        if (!ks_registry_impl(registry, rival->op, rival->backend, rival->name))
            add_impl(registry, completed(*rival, module), module, NULL);
}

/* Shipped ops in Python have their description in a file, since a build may have no Python. */
static gboolean add_shipped_ops(KsRegistry *registry, KsModule *module, GError **error)
{
    const char *path = ks_intern_printf("%.*sini", (int)strlen(module->path) - 2, module->path);
    module->description = g_key_file_new();
    if (!g_key_file_load_from_file(module->description, path, G_KEY_FILE_NONE, NULL))
        return ks_system_fault(error, "the installation is incomplete: cannot read %s", path);
    if (!add_described(registry, module, error))
        return FALSE;
    add_rivals(registry, module);
    return TRUE;
}

/* `provided` is BACKEND or OP/BACKEND/IMPL. The help serves PyTorch's, which no rank opens. */
static void add_provided(KsRegistry *registry, KsModule *module, const char *provided,
                         const char *missing)
{
    g_auto(GStrv) parts = g_strsplit(provided, "/", 3);
    if (g_strv_length(parts) < 3) {
        g_ptr_array_add(registry->backends,
                        KS_NEW(KsBackendEntry, ks_intern(provided), missing, module));
        return;
    }
    ks_impl impl = {
        .name = ks_intern(parts[2]), .op = ks_intern(parts[0]), .backend = ks_intern(parts[1])};
    impl.help = "what a PyTorch user gets";
    add_impl(registry, completed(impl, module), module, missing);
}

/* One group of modules.ini. A module that `provides` nothing holds ops, and is opened at once. */
static gboolean add_listed(KsRegistry *registry, GKeyFile *list, const char *name, GError **error)
{
    g_autofree char *path = g_strdup_printf("%s/%s%s", registry->module_dir, name,
                                            g_str_has_suffix(name, ".py") ? "" : ".so");
    g_autofree char *reason = g_key_file_get_string(list, name, "missing", NULL);
    g_auto(GStrv) provides = g_key_file_get_string_list(list, name, "provides", NULL, NULL);
    KsModule *module = shipped_module(registry, path);
    if (!provides || !provides[0])
        return (module->is_python ? add_shipped_ops : open_now)(registry, module, error);
    for (char **provided = provides; *provided; provided++)
        add_provided(registry, module, *provided, ks_intern(reason));
    return TRUE;
}

static gboolean add_built_in(KsRegistry *registry, GError **error)
{
    g_autofree char *path = g_build_filename(registry->module_dir, "modules.ini", NULL);
    g_autoptr(GKeyFile) list = g_key_file_new();
    if (!g_key_file_load_from_file(list, path, G_KEY_FILE_NONE, error)) {
        g_prefix_error(error, "the installation is incomplete: %s: ", path);
        return FALSE;
    }
    g_auto(GStrv) names = g_key_file_get_groups(list, NULL);
    for (char **name = names; *name; name++)
        if (!add_listed(registry, list, *name, error))
            return FALSE;
    return TRUE;
}

KsRegistry *ks_registry_new(const char *module_dir, const char *const *plugins, GError **error)
{
    g_autoptr(KsRegistry) registry =
        KS_NEW(KsRegistry, .module_dir = g_strdup(module_dir),
               .plugins = plugins ? g_strdupv((char **)plugins) : g_new0(char *, 1),
               .modules = g_ptr_array_new_with_free_func((GDestroyNotify)ks_module_free),
               .ops = g_ptr_array_new_with_free_func(g_free),
               .backends = g_ptr_array_new_with_free_func(g_free),
               .impls = g_ptr_array_new_with_free_func(g_free));
    if (!add_built_in(registry, error))
        return NULL;
    for (char **path = registry->plugins; *path; path++) {
        g_autofree char *given = *path;
        *path = g_canonicalize_filename(given, NULL);
        KsModule *module = add_module(registry, *path);
        module->is_plugin = TRUE;
        if (!module->is_python && !open_now(registry, module, error))
            return NULL;
    }
    return g_steal_pointer(&registry);
}

static gboolean is_op_of(const KsRegistry *registry, const char *name, const KsModule *module)
{
    const ks_op *op = ks_registry_op(registry, name);
    return op && op->python == module->path;
}

/* Rows must not pass for those of the code whose hash the run records. */
static void disable_changed(KsRegistry *registry, const KsModule *module)
{
    KS_FOR_EACH (KsImplEntry, impl, registry->impls)
        if (impl->module == module || is_op_of(registry, impl->op, module))
            impl->missing =
                ks_intern_printf("the plugin is not what it was at the launch: %s", module->path);
}

static void describe_plugin(const KsRegistry *registry, KsModule *module)
{
    ks_module_describe(module, registry->module_dir);
    KS_FOR_EACH (const KsModule, earlier, registry->modules)
        if (earlier != module && earlier->description)
            ks_module_drop_shared(module, earlier);
}

/* An op may come from any plugin, so this waits for all of them. */
static gboolean require_ops(const KsRegistry *registry, GError **error)
{
    KS_FOR_EACH (const KsImplEntry, impl, registry->impls) {
        if (!impl->module->is_plugin || ks_registry_op(registry, impl->op))
            continue;
        if (impl->missing)
            return ks_refuse(error, "%s: %s", impl->module->path, impl->missing);
        return ks_refuse(error,
                         "%s: implementation %s is for the op %s, which is unknown; "
                         "name the plugin that defines it too",
                         impl->module->path, impl->name, impl->op);
    }
    return TRUE;
}

gboolean ks_registry_describe_plugins(KsRegistry *registry, const char *const *descriptions,
                                      GError **error)
{
    gboolean is_told = descriptions && *descriptions;
    g_autoptr(GPtrArray) fresh = g_ptr_array_new();
    KS_FOR_EACH (KsModule, module, registry->modules) {
        if (!module->is_plugin || module->description)
            continue;
        if (descriptions && *descriptions)
            g_key_file_load_from_data(module->description = g_key_file_new(), *descriptions++, -1,
                                      G_KEY_FILE_NONE, NULL);
        else
            describe_plugin(registry, module);
        if (!add_described(registry, module, error))
            return FALSE;
        g_ptr_array_add(fresh, module);
    }
    KS_FOR_EACH (KsModule, module, fresh) {
        add_rivals(registry, module);
        if (is_told && ks_module_has_changed(module))
            disable_changed(registry, module);
    }
    return require_ops(registry, error);
}

GVariant *ks_registry_descriptions(const KsRegistry *registry)
{
    GVariantBuilder texts = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_BYTESTRING_ARRAY);
    KS_FOR_EACH (const KsModule, module, registry->modules) {
        if (!module->is_plugin || !module->description)
            continue;
        g_autofree char *text = g_key_file_to_data(module->description, NULL, NULL);
        g_variant_builder_add(&texts, "^ay", text);
    }
    return g_variant_builder_end(&texts);
}

const char *ks_plugin_hash(const KsRegistry *registry, const char *path)
{
    return ks_module_fact(find_module(registry, path), "hash");
}

gboolean ks_plugin_serves(const KsRegistry *registry, const char *path, const KsCase *spec)
{
    const KsModule *module = find_module(registry, path);
    const KsImplEntry *impl = ks_registry_impl(registry, spec->op, spec->backend, spec->impl);
    const KsBackendEntry *backend = ks_registry_backend(registry, spec->backend);
    for (const ks_op *const *op = module->exported ? module->exported->ops : NULL; op && *op; op++)
        if (g_str_equal((*op)->name, spec->op))
            return TRUE;
    return is_op_of(registry, spec->op, module) || (impl && impl->module == module) ||
           (backend && backend->module == module);
}

const char *ks_impl_why_missing(const KsRegistry *registry, const KsImplEntry *entry)
{
    if (!ks_module_is_on_request(entry->module))
        return entry->missing;
    KsModule *module = ks_registry_backend(registry, KS_TORCH_BACKEND)->module; /* speaks for all */
    if (!module->description)
        ks_module_describe(module, registry->module_dir);
    return ks_module_fact(module, "missing");
}

void ks_registry_free(KsRegistry *registry)
{
    g_ptr_array_unref(registry->impls);
    g_ptr_array_unref(registry->backends);
    g_ptr_array_unref(registry->ops);
    g_ptr_array_unref(registry->modules);
    g_strfreev(registry->plugins);
    g_free(registry->module_dir);
    g_free(registry);
}

const ks_op *ks_registry_op(const KsRegistry *registry, const char *name)
{
    KS_FOR_EACH (const ks_op, op, registry->ops)
        if (g_str_equal(op->name, name))
            return op;
    return NULL;
}

const KsBackendEntry *ks_registry_backend(const KsRegistry *registry, const char *name)
{
    KS_FOR_EACH (const KsBackendEntry, entry, registry->backends)
        if (g_str_equal(entry->name, name))
            return entry;
    return NULL;
}

const KsImplEntry *ks_registry_impl(const KsRegistry *registry, const char *op, const char *backend,
                                    const char *name)
{
    KS_FOR_EACH (const KsImplEntry, entry, registry->impls)
        if (g_str_equal(entry->op, op) && g_str_equal(entry->backend, backend) &&
            g_str_equal(entry->name, name))
            return entry;
    return NULL;
}

const ks_op *ks_op_load(const KsRegistry *registry, const char *name, GError **error)
{
    ks_op *op = (ks_op *)ks_registry_op(registry, name);
    if (!op->python)
        return op;
    const ks_module *exported = ks_module_open(find_module(registry, op->python), error);
    for (const ks_op *const *hooks = exported ? exported->ops : NULL; hooks && *hooks; hooks++) {
        if (g_str_equal((*hooks)->name, name)) {
            op->begin = (*hooks)->begin;
            op->refine = (*hooks)->refine;
            op->check = (*hooks)->check;
            op->harden = (*hooks)->harden;
            return op;
        }
    }
    if (exported)
        ks_system_fault(error, "%s lacks op %s", op->python, name);
    return NULL;
}

const ks_backend *ks_backend_load(const KsBackendEntry *entry, GError **error)
{
    if (entry->missing || !ks_module_can_open(entry->module)) {
        ks_refuse(error, "%s", entry->missing ? entry->missing : NO_PYTHON_HERE);
        return NULL;
    }
    const ks_module *exported = ks_module_open(entry->module, error);
    for (int i = 0; exported && exported->backends && exported->backends[i]; i++)
        if (g_str_equal(exported->backends[i]->name, entry->name))
            return exported->backends[i];
    if (exported)
        ks_system_fault(error, "%s lacks backend %s", entry->module->path, entry->name);
    return NULL;
}

const ks_impl *ks_impl_load(const KsImplEntry *entry, GError **error)
{
    ks_impl *definition = (ks_impl *)&entry->definition;
    if (entry->missing) {
        ks_refuse(error, "%s", entry->missing);
        return NULL;
    }
    if (!ks_module_can_open(entry->module))
        return definition;
    const ks_module *exported = ks_module_open(entry->module, error);
    for (int i = 0; exported && exported->impls && exported->impls[i]; i++) {
        const ks_impl *impl = exported->impls[i];
        if (g_str_equal(impl->name, entry->name) && g_str_equal(impl->op, entry->op) &&
            g_str_equal(impl->backend, entry->backend)) {
            *definition = completed(*impl, entry->module);
            return definition;
        }
    }
    if (exported)
        ks_system_fault(error, "%s lacks %s for %s", entry->module->path, entry->name, entry->op);
    return NULL;
}

const char *ks_impl_library(const KsImplEntry *entry)
{
    const ks_module *exported = entry->module->exported;
    return exported && exported->library ? ks_intern(exported->library()) : "";
}
