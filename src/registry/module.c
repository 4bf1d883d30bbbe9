#include "registry/module.h"

#include <dlfcn.h>
#include <sched.h>

#include "model/fault.h"

KsModule *ks_module_new(const char *path)
{
    KsModule *module = g_new0(KsModule, 1);
    module->path = g_strdup(path);
    return module;
}

void ks_module_free(KsModule *module)
{
    g_clear_pointer(&module->ops, g_ptr_array_unref);
    g_clear_pointer(&module->backends, g_ptr_array_unref);
    g_clear_pointer(&module->impls, g_ptr_array_unref);
    g_clear_pointer(&module->lists, g_ptr_array_unref);
    g_free(module->path);
    g_free(module);
}

/* Copies a NULL-terminated list of structs that start with their size. */
static GPtrArray *widen_structs(const void *list, size_t size)
{
    GPtrArray *copies = g_ptr_array_new_with_free_func(g_free);
    for (const size_t *const *item = list; item && *item; item++)
        g_ptr_array_add(copies, memcpy(g_malloc0(size), *item, MIN(**item, size)));
    return copies;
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
    module->lists = g_ptr_array_new_with_free_func(g_free);
    module->ops = widen_structs(given.ops, sizeof(ks_op));
    module->backends = widen_structs(given.backends, sizeof(ks_backend));
    module->impls = widen_structs(given.impls, sizeof(ks_impl));
    for (guint i = 0; i < module->ops->len; i++) {
        ks_op *op = module->ops->pdata[i];
        op->params = widen_list(module, op->params, given.param_size, sizeof(ks_param));
        op->shorthands =
            widen_list(module, op->shorthands, given.shorthand_size, sizeof(ks_shorthand));
    }
    for (guint i = 0; i < module->impls->len; i++) {
        ks_impl *impl = module->impls->pdata[i];
        impl->options = widen_list(module, impl->options, given.param_size, sizeof(ks_param));
    }
}

/* Under OMP_PROC_BIND, loading an OpenMP runtime pins this thread to one core, and every thread
 * pool or child process that came later would inherit that. */
static void *open_keeping_affinity(const char *path)
{
    cpu_set_t cpus[8];
    gboolean known = sched_getaffinity(0, sizeof cpus, cpus) == 0;
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (known)
        sched_setaffinity(0, sizeof cpus, cpus);
    return handle;
}

gboolean ks_module_open(KsModule *module, GError **error)
{
    if (module->ops)
        return TRUE;
    void *handle = open_keeping_affinity(module->path);
    if (!handle)
        return ks_refuse(error, "%s", dlerror());
    const ks_module *exported = dlsym(handle, "ksweep_module");
    if (!exported)
        return ks_refuse(error, "%s is not a ksweep module: it has no KS_MODULE() line",
                         module->path);
    if (exported->abi_version < 1 || exported->abi_version > KS_ABI_VERSION)
        return ks_refuse(error,
                         "%s was built for plugin version %d, and this ksweep has version %d; "
                         "rebuild it against this ksweep's plugin.h",
                         module->path, exported->abi_version, KS_ABI_VERSION);
    adopt(module, exported);
    return TRUE;
}
