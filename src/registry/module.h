/* One shared object, and what it defines. Private to the registry. */
#pragma once

#include "registry/registry.h"

struct KsModule {
    char *path;
    gboolean is_plugin;
    const char *(*library)(void);
    /* NULL until the module is open. Copies, brought to the size that the structs have here. */
    GPtrArray *ops, *backends, *impls;
    GPtrArray *lists; /* owns the copies' parameter and shorthand lists */
};

KsModule *ks_module_new(const char *path);
void ks_module_free(KsModule *module);

/* Does nothing the second time. The code stays mapped until the process ends. */
gboolean ks_module_open(KsModule *module, GError **error);
