#include "registry/module.h"

#include <dlfcn.h>
#include <link.h>
#include <sched.h>

#include "model/fault.h"

static KsPythonLoader python_loader;

void ks_module_set_python_loader(KsPythonLoader loader)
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

KsModule *ks_module_new(const char *path, const GPtrArray *known_ops)
{
    KsModule *module = g_new(KsModule, 1);
    *module = (KsModule){g_strdup(path),
                         known_ops,
                         .linked = g_ptr_array_new(),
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
    g_ptr_array_unref(module->linked);
    g_clear_pointer(&module->description, g_key_file_unref);
    g_free(module->path);
    g_free(module);
}

static void copy_structs(GPtrArray *copies, const void *list, size_t size)
{
    for (const void *const *item = list; item && *item; item++)
        g_ptr_array_add(copies, g_memdup2(*item, size));
}

static void copy_definitions(KsModule *module, const ks_module *exported)
{
    static const ks_param no_params[1];
    static const ks_shorthand no_shorthands[1];
    module->library = exported->library;
    module->is_open = TRUE;
    const KsDefinitions *defined = &module->defined;
    copy_structs(defined->ops, exported->ops, sizeof(ks_op));
    copy_structs(defined->backends, exported->backends, sizeof(ks_backend));
    copy_structs(defined->impls, exported->impls, sizeof(ks_impl));
    for (guint i = 0; i < defined->ops->len; i++) {
        ks_op *op = defined->ops->pdata[i];
        op->params = op->params ? op->params : no_params;
        op->shorthands = op->shorthands ? op->shorthands : no_shorthands;
    }
    for (guint i = 0; i < defined->impls->len; i++) {
        ks_impl *impl = defined->impls->pdata[i];
        impl->options = impl->options ? impl->options : no_params;
    }
}

static const ks_module *load_python(const KsModule *module, GError **error)
{
    ks_message why = {""};
    const ks_module *exported =
        python_loader(module->path, module->known_ops->pdata, module->known_ops->len, &why);
    if (!exported)
        ks_refuse(error, "%s", why.text);
    return exported;
}

/* What has just been loaded follows the module in the loader's list. */
static void list_linked(const KsModule *module, void *handle)
{
    struct link_map *object = NULL;
    dlinfo(handle, RTLD_DI_LINKMAP, &object);
    g_autofree char *own_folder = g_path_get_dirname(module->path);
    while ((object = object->l_next)) {
        g_autofree char *path = g_canonicalize_filename(object->l_name, NULL);
        g_autofree char *folder = g_path_get_dirname(path);
        if (g_str_equal(folder, own_folder))
            g_ptr_array_add(module->linked, object->l_name);
    }
}

static const ks_module *load_shared_object(const KsModule *module, GError **error)
{
    void *handle = dlopen(module->path, RTLD_NOW | RTLD_LOCAL);
    const ks_module *exported = handle ? dlsym(handle, "ksweep_module") : NULL;
    if (handle)
        list_linked(module, handle);
    if (!handle)
        ks_refuse(error, "%s", dlerror());
    else if (!exported)
        ks_refuse(error, "%s is not a ksweep module: it has no KS_MODULE() line", module->path);
    else if (exported->abi_version != KS_ABI_VERSION || exported->layout != KS_LAYOUT)
        ks_refuse(error,
                  "%s was built with another plugin.h (version %d); "
                  "rebuild it against this ksweep's (version %d)",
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
        copy_definitions(module, exported);
    }
    return &module->defined;
}
