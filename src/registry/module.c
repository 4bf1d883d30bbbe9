#include "registry/module.h"

#include <dlfcn.h>
#include <link.h>
#include <sched.h>

#include "model/fault.h"
#include "model/value.h"

static KsPythonLoader python_loader;

void ks_module_set_python_loader(KsPythonLoader loader)
{
    python_loader = loader;
}

gboolean ks_module_can_open(const KsModule *module)
{
    return !module->is_python || python_loader;
}

KsModule *ks_module_new(const char *path, const GPtrArray *known_ops)
{
    return KS_NEW(KsModule, g_strdup(path), known_ops, .linked = g_ptr_array_new(),
                  .is_python = g_str_has_suffix(path, ".py"),
                  .lists = g_ptr_array_new_with_free_func(g_free));
}

void ks_module_free(KsModule *module)
{
    g_ptr_array_unref(module->lists);
    g_ptr_array_unref(module->linked);
    g_clear_pointer(&module->description, g_key_file_unref);
    g_free(module->path);
    g_free(module);
}

static const ks_module *load_python(KsModule *module, GError **error)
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

static const ks_module *load_shared_object(KsModule *module, GError **error)
{
    void *handle = dlopen(module->path, RTLD_NOW | RTLD_LOCAL);
    const ks_module *exported = handle ? dlsym(handle, "ksweep_module") : NULL;
    if (handle)
        list_linked(module, handle);
    module->links_mpi = handle && dlsym(handle, "MPI_Init");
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
const ks_module *ks_module_open(KsModule *module, GError **error)
{
    if (module->exported)
        return module->exported;
    cpu_set_t cpus[8];
    gboolean known = sched_getaffinity(0, sizeof cpus, cpus) == 0;
    module->exported = (module->is_python ? load_python : load_shared_object)(module, error);
    if (known)
        sched_setaffinity(0, sizeof cpus, cpus);
    return module->exported;
}
