#include "registry/registry.h"

#include "model/fault.h"
#include "model/value.h"
#include "registry/description.h"
#include "registry/validate.h"

struct KsRegistry {
    char *module_dir;
    GPtrArray *plugins; /* of paths, and then NULL */
    GPtrArray *modules, *ops, *backends, *impls;
};

static void add_backend(KsRegistry *registry, KsBackendEntry entry)
{
    g_ptr_array_add(registry->backends, g_memdup2(&entry, sizeof entry));
}

static void add_impl(KsRegistry *registry, KsImplEntry entry)
{
    g_ptr_array_add(registry->impls, g_memdup2(&entry, sizeof entry));
}

static KsModule *add_module(KsRegistry *registry, const char *path)
{
    KsModule *module = ks_module_new(path, registry->ops);
    g_ptr_array_add(registry->modules, module);
    return module;
}

static gboolean define_op(KsRegistry *registry, ks_op *op, GError **error)
{
    if (!ks_validate_op(op, registry->ops, error))
        return FALSE;
    if (ks_registry_op(registry, op->name))
        return ks_refuse_taken(error, "op", op->name, "is defined already");
    g_ptr_array_add(registry->ops, op);
    return TRUE;
}

static gboolean define_backend(KsRegistry *registry, const ks_backend *backend, KsModule *module,
                               GError **error)
{
    if (!ks_validate_backend(backend, error))
        return FALSE;
    if (ks_registry_backend(registry, backend->name) || g_str_equal(backend->name, KS_ANY_GPU))
        return ks_refuse_taken(error, "backend", backend->name, "is defined already");
    add_backend(registry, (KsBackendEntry){backend->name, NULL, module});
    return TRUE;
}

static gboolean define_impl(KsRegistry *registry, const ks_impl *impl, KsModule *module,
                            const char *missing, GError **error)
{
    if (!ks_validate_impl(impl, error))
        return FALSE;
    if (!ks_registry_op(registry, impl->op) || !ks_registry_backend(registry, impl->backend))
        return ks_refuse(error,
                         "implementation %s is for %s on %s, and one of them is unknown; "
                         "name the plugin that defines it first",
                         impl->name, impl->op, impl->backend);
    if (module->is_python && ks_registry_op(registry, impl->op)->collective)
        return ks_refuse(error, "%s is a collective, which Python cannot implement", impl->op);
    if (ks_registry_impl(registry, impl->op, impl->backend, impl->name))
        return ks_refuse_taken(
            error, "implementation", impl->name,
            ks_intern_printf("is defined already for %s on %s", impl->op, impl->backend));
    add_impl(registry, (KsImplEntry){impl->name, impl->op, impl->backend, missing, module});
    return TRUE;
}

static gboolean add_definitions(KsRegistry *registry, KsModule *module,
                                const KsDefinitions *definitions, const char *missing,
                                GError **error)
{
    gboolean added = TRUE;
    for (guint i = 0; added && i < definitions->ops->len; i++)
        added = define_op(registry, definitions->ops->pdata[i], error);
    for (guint i = 0; added && i < definitions->backends->len; i++)
        added = define_backend(registry, definitions->backends->pdata[i], module, error);
    for (guint i = 0; added && i < definitions->impls->len; i++)
        added = define_impl(registry, definitions->impls->pdata[i], module, missing, error);
    if (!added)
        g_prefix_error(error, "%s: ", module->path);
    return added;
}

static gboolean open_now(KsRegistry *registry, KsModule *module, GError **error)
{
    return ks_module_open(module, error) &&
           add_definitions(registry, module, &module->defined, NULL, error);
}

/* `provided` is BACKEND or OP/BACKEND/IMPL. */
static void add_provided(KsRegistry *registry, KsModule *module, const char *provided,
                         const char *missing)
{
    g_auto(GStrv) parts = g_strsplit(provided, "/", 3);
    if (g_strv_length(parts) == 3) {
        add_impl(registry, (KsImplEntry){ks_intern(parts[2]), ks_intern(parts[0]),
                                         ks_intern(parts[1]), missing, module});
        if (module->is_python)
            ks_module_add_stub_impl(module, parts[0], parts[1], parts[2],
                                    g_str_equal(parts[2], "none") ? "its rows are unsupported"
                                                                  : "what a PyTorch user gets");
    } else {
        add_backend(registry, (KsBackendEntry){ks_intern(provided), missing, module});
        if (module->is_python)
            ks_module_add_stub_backend(module, provided);
    }
}

/* One group of modules.ini. A module that `provides` nothing holds ops, and is opened at once. */
static gboolean add_listed(KsRegistry *registry, GKeyFile *list, const char *name, GError **error)
{
    g_autofree char *path = g_strdup_printf("%s/%s%s", registry->module_dir, name,
                                            g_str_has_suffix(name, ".py") ? "" : ".so");
    g_autofree char *reason = g_key_file_get_string(list, name, "missing", NULL);
    g_auto(GStrv) provides = g_key_file_get_string_list(list, name, "provides", NULL, NULL);
    KsModule *module = add_module(registry, path);
    if (!provides || !provides[0])
        return open_now(registry, module, error);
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
    g_autoptr(KsRegistry) registry = g_new(KsRegistry, 1);
    *registry = (KsRegistry){
        .module_dir = g_strdup(module_dir),
        .plugins = g_ptr_array_new_with_free_func(g_free),
        .modules = g_ptr_array_new_with_free_func((GDestroyNotify)ks_module_free),
        .ops = g_ptr_array_new(),
        .backends = g_ptr_array_new_with_free_func(g_free),
        .impls = g_ptr_array_new_with_free_func(g_free),
    };
    if (!add_built_in(registry, error))
        return NULL;
    for (; plugins && *plugins; plugins++) {
        char *path = g_canonicalize_filename(*plugins, NULL);
        g_ptr_array_add(registry->plugins, path);
        KsModule *module = add_module(registry, path);
        module->is_plugin = TRUE;
        if (!module->is_python && !open_now(registry, module, error))
            return NULL;
    }
    g_ptr_array_add(registry->plugins, NULL);
    return g_steal_pointer(&registry);
}

/* Rows must not pass for those of the code whose hash the run records. */
static void disable_changed(KsRegistry *registry, const KsModule *module)
{
    for (guint i = 0; i < registry->impls->len; i++) {
        KsImplEntry *impl = registry->impls->pdata[i];
        if (impl->module == module)
            impl->missing =
                ks_intern_printf("the plugin is not what it was at the launch: %s", module->path);
    }
}

gboolean ks_registry_add_python(KsRegistry *registry, const char *const *descriptions,
                                GError **error)
{
    for (guint i = 0; i < registry->modules->len; i++) {
        KsModule *module = registry->modules->pdata[i];
        if (!module->is_plugin || module->description)
            continue;
        gboolean is_told = descriptions && *descriptions;
        if (is_told)
            g_key_file_load_from_data(module->description = g_key_file_new(), *descriptions++, -1,
                                      G_KEY_FILE_NONE, NULL);
        else
            ks_module_describe(module, registry->module_dir);
        if (module->is_python && !(ks_module_add_stubs(module, error) &&
                                   add_definitions(registry, module, &module->described,
                                                   ks_module_fact(module, "missing"), error)))
            return FALSE;
        if (is_told && ks_module_has_changed(module))
            disable_changed(registry, module);
    }
    return TRUE;
}

GVariant *ks_registry_descriptions(const KsRegistry *registry)
{
    GVariantBuilder texts = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_BYTESTRING_ARRAY);
    for (guint i = 0; i < registry->modules->len; i++) {
        const KsModule *module = registry->modules->pdata[i];
        if (!module->is_plugin || !module->description)
            continue;
        g_autofree char *text = g_key_file_to_data(module->description, NULL, NULL);
        g_variant_builder_add(&texts, "^ay", text);
    }
    return g_variant_builder_end(&texts);
}

static const KsModule *find_module(const KsRegistry *registry, const char *path)
{
    void **module = registry->modules->pdata;
    while (!((KsModule *)*module)->is_plugin || !g_str_equal(((KsModule *)*module)->path, path))
        module++;
    return *module;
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
    return (impl && impl->module == module) || (backend && backend->module == module) ||
           g_ptr_array_find(module->defined.ops, ks_registry_op(registry, spec->op), NULL);
}

gboolean ks_impl_is_last_resort(const KsImplEntry *entry)
{
    return ks_module_is_on_request(entry->module) && !g_str_equal(entry->backend, KS_TORCH_BACKEND);
}

const char *ks_impl_why_missing(const KsRegistry *registry, const KsImplEntry *entry)
{
    KsModule *module = entry->module;
    if (!ks_module_is_on_request(module))
        return entry->missing;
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
    g_ptr_array_unref(registry->plugins);
    g_free(registry->module_dir);
    g_free(registry);
}

const char *ks_registry_module_dir(const KsRegistry *registry)
{
    return registry->module_dir;
}

char **ks_registry_plugins(const KsRegistry *registry)
{
    return (char **)registry->plugins->pdata;
}

const GPtrArray *ks_registry_ops(const KsRegistry *registry)
{
    return registry->ops;
}

const GPtrArray *ks_registry_backends(const KsRegistry *registry)
{
    return registry->backends;
}

const GPtrArray *ks_registry_impls(const KsRegistry *registry)
{
    return registry->impls;
}

const ks_op *ks_registry_op(const KsRegistry *registry, const char *name)
{
    for (guint i = 0; i < registry->ops->len; i++) {
        const ks_op *op = registry->ops->pdata[i];
        if (g_str_equal(op->name, name))
            return op;
    }
    return NULL;
}

const KsBackendEntry *ks_registry_backend(const KsRegistry *registry, const char *name)
{
    for (guint i = 0; i < registry->backends->len; i++) {
        const KsBackendEntry *entry = registry->backends->pdata[i];
        if (g_str_equal(entry->name, name))
            return entry;
    }
    return NULL;
}

const KsImplEntry *ks_registry_impl(const KsRegistry *registry, const char *op, const char *backend,
                                    const char *name)
{
    for (guint i = 0; i < registry->impls->len; i++) {
        const KsImplEntry *entry = registry->impls->pdata[i];
        if (g_str_equal(entry->op, op) && g_str_equal(entry->backend, backend) &&
            g_str_equal(entry->name, name))
            return entry;
    }
    return NULL;
}

static const KsDefinitions *open_built(KsModule *module, const char *missing, GError **error)
{
    if (!missing)
        return ks_module_open(module, error);
    ks_refuse(error, "%s", missing);
    return NULL;
}

const ks_backend *ks_backend_load(const KsBackendEntry *entry, GError **error)
{
    const KsDefinitions *defined = open_built(entry->module, entry->missing, error);
    if (!defined)
        return NULL;
    for (guint i = 0; i < defined->backends->len; i++) {
        const ks_backend *backend = defined->backends->pdata[i];
        if (g_str_equal(backend->name, entry->name))
            return backend;
    }
    ks_system_fault(error, "%s lacks backend %s", entry->module->path, entry->name);
    return NULL;
}

const ks_impl *ks_impl_load(const KsImplEntry *entry, GError **error)
{
    const KsDefinitions *defined = open_built(entry->module, entry->missing, error);
    if (!defined)
        return NULL;
    for (guint i = 0; i < defined->impls->len; i++) {
        const ks_impl *impl = defined->impls->pdata[i];
        if (g_str_equal(impl->name, entry->name) && g_str_equal(impl->op, entry->op) &&
            g_str_equal(impl->backend, entry->backend))
            return impl;
    }
    ks_system_fault(error, "%s lacks %s for %s", entry->module->path, entry->name, entry->op);
    return NULL;
}

const char *ks_impl_library(const KsImplEntry *entry)
{
    return entry->module->library ? ks_intern(entry->module->library()) : "";
}
