#include "registry/module.h"

#include <dlfcn.h>
#include <sched.h>

#include "model/fault.h"

static KsPythonLoader python_loader;

void ks_registry_host_python(KsPythonLoader loader)
{
    python_loader = loader;
}

static KsDefinitions definitions_new(void)
{
    return (KsDefinitions){g_ptr_array_new_with_free_func(g_free),
                           g_ptr_array_new_with_free_func(g_free),
                           g_ptr_array_new_with_free_func(g_free)};
}

static void definitions_clear(KsDefinitions *definitions)
{
    g_ptr_array_unref(definitions->ops);
    g_ptr_array_unref(definitions->backends);
    g_ptr_array_unref(definitions->impls);
}

KsModule *ks_module_new(const KsRegistry *registry, const char *path)
{
    KsModule *module = g_new(KsModule, 1);
    *module = (KsModule){registry,
                         g_strdup(path),
                         .is_python = g_str_has_suffix(path, ".py"),
                         .defined = definitions_new(),
                         .described = definitions_new(),
                         .lists = g_ptr_array_new_with_free_func(g_free)};
    return module;
}

void ks_module_free(KsModule *module)
{
    definitions_clear(&module->defined);
    definitions_clear(&module->described);
    g_ptr_array_unref(module->lists);
    g_free(module->description);
    g_free(module->path);
    g_free(module);
}

gboolean ks_module_is_python(const KsModule *module)
{
    return module->is_python;
}

gboolean ks_module_is_on_request(const KsModule *module)
{
    return module->is_python && !module->is_plugin;
}

/* Copies a NULL-terminated list of structs that start with their size. */
static void widen_structs(GPtrArray *copies, const void *list, size_t size)
{
    for (const size_t *const *item = list; item && *item; item++)
        g_ptr_array_add(copies, memcpy(g_malloc0(size), *item, MIN(**item, size)));
}

/* Copies an array of structs that start with a name, up to the one that has none. */
static void *widen_list(KsModule *module, const void *list, size_t stride, size_t size)
{
    size_t count = 0;
    while (list && *(const char *const *)((const char *)list + count * stride))
        count++;
    char *copy = g_malloc0_n(count + 1, size);
    for (size_t i = 0; i < count; i++)
        memcpy(copy + i * size, (const char *)list + i * stride, MIN(stride, size));
    g_ptr_array_add(module->lists, copy);
    return copy;
}

static void adopt(KsModule *module, const ks_module *exported)
{
    ks_module given = {0};
    memcpy(&given, exported, MIN(exported->size, sizeof given));
    module->library = given.library;
    module->is_open = TRUE;
    const KsDefinitions *defined = &module->defined;
    widen_structs(defined->ops, given.ops, sizeof(ks_op));
    widen_structs(defined->backends, given.backends, sizeof(ks_backend));
    widen_structs(defined->impls, given.impls, sizeof(ks_impl));
    for (guint i = 0; i < defined->ops->len; i++) {
        ks_op *op = defined->ops->pdata[i];
        op->params = widen_list(module, op->params, given.param_size, sizeof(ks_param));
        op->shorthands =
            widen_list(module, op->shorthands, given.shorthand_size, sizeof(ks_shorthand));
    }
    for (guint i = 0; i < defined->impls->len; i++) {
        ks_impl *impl = defined->impls->pdata[i];
        impl->options = widen_list(module, impl->options, given.param_size, sizeof(ks_param));
    }
}

static const ks_module *load_python(const KsModule *module, GError **error)
{
    ks_message why = {""};
    const ks_module *exported = python_loader(module->registry, module->path, &why);
    if (!exported)
        ks_refuse(error, "%s", why.text);
    return exported;
}

static const ks_module *load_shared_object(const KsModule *module, GError **error)
{
    void *handle = dlopen(module->path, RTLD_NOW | RTLD_LOCAL);
    const ks_module *exported = handle ? dlsym(handle, "ksweep_module") : NULL;
    if (!handle)
        ks_refuse(error, "%s", dlerror());
    else if (!exported)
        ks_refuse(error, "%s is not a ksweep module: it has no KS_MODULE() line", module->path);
    else if (exported->abi_version < 1 || exported->abi_version > KS_ABI_VERSION)
        ks_refuse(error,
                  "%s was built for plugin version %d, and this ksweep has version %d; "
                  "rebuild it against this ksweep's plugin.h",
                  module->path, exported->abi_version, KS_ABI_VERSION);
    else
        return exported;
    return NULL;
}

/* Under OMP_PROC_BIND, loading an OpenMP runtime pins this thread to one core, and every thread
 * pool or child process that came later would inherit that. */
static const ks_module *load_keeping_affinity(const KsModule *module, GError **error)
{
    cpu_set_t cpus[8];
    gboolean known = sched_getaffinity(0, sizeof cpus, cpus) == 0;
    const ks_module *exported =
        (module->is_python ? load_python : load_shared_object)(module, error);
    if (known)
        sched_setaffinity(0, sizeof cpus, cpus);
    return exported;
}

const KsDefinitions *ks_module_open(KsModule *module, GError **error)
{
    if (module->is_python && !python_loader)
        return &module->described;
    if (!module->is_open) {
        const ks_module *exported = load_keeping_affinity(module, error);
        if (!exported)
            return NULL;
        adopt(module, exported);
    }
    return &module->defined;
}
