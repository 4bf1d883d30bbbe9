/* One shared object or Python file, and what it defines. Private to the registry. */
#pragma once

#include "registry/registry.h"

/* Copies, in which no list is NULL. */
typedef struct {
    GPtrArray *ops, *backends, *impls;
} KsDefinitions;

struct KsModule {
    const KsRegistry *registry;
    char *path;
    gboolean is_plugin, is_python, is_open;
    const char *(*library)(void);
    KsDefinitions defined;   /* empty until the module is open */
    KsDefinitions described; /* of a Python module: what stands in where no interpreter runs */
    char *description;       /* of a Python module, once it is known */
    GPtrArray *lists;        /* owns the options and choices of what is described */
};

KsModule *ks_module_new(const KsRegistry *registry, const char *path);
void ks_module_free(KsModule *module);

/* Opens the module the first time; NULL if that fails. The code stays until the process ends. */
const KsDefinitions *ks_module_open(KsModule *module, GError **error);
