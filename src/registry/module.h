/* One shared object or Python file, and what it defines. Only the registry changes it. */
#pragma once

#include <glib.h>
#include <ksweep/plugin.h>

#define KS_ANY_GPU "gpu"    /* in place of a backend: whichever the host's accelerators have */
#define KS_USUAL_GPU "cuda" /* what that means where there are none */
#define KS_TORCH_BACKEND "torch"

typedef struct KsModule {
    char *path;
    const GPtrArray *known_ops; /* which a Python module may implement */
    gboolean is_plugin, is_python;
    gboolean links_mpi;        /* known once it is open */
    const ks_module *exported; /* NULL until it is open */
    GKeyFile *description;     /* see description.h; NULL until it is known */
    GPtrArray *linked; /* the libraries that a shared object brought in from its own folder */
    GPtrArray *lists;  /* owns what was read from its description */
} KsModule;

KsModule *ks_module_new(const char *path, const GPtrArray *known_ops);
void ks_module_free(KsModule *module);

/* Opens the module the first time; NULL if that fails. The code stays until the process ends. */
const ks_module *ks_module_open(KsModule *module, GError **error);

/* For a process that is an interpreter. In any other, a Python module has only names and options.
 */
typedef const ks_module *(*KsPythonLoader)(const char *path, void **ops, unsigned op_count,
                                           ks_message *why);
void ks_module_set_python_loader(KsPythonLoader loader);
gboolean ks_module_can_open(const KsModule *module);

/* PyTorch's, which takes seconds to start, and is used only where a sweep asks for it. */
static inline gboolean ks_module_is_on_request(const KsModule *module)
{
    return module->is_python && !module->is_plugin;
}
