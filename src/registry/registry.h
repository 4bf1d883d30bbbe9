/* Knows every op, backend and implementation, built in or from a plugin.
 *
 * Built-in modules are listed in modules.ini, those that were not built too. One that holds no
 * op is opened only when its code or its options are asked for, which keeps drivers and vendor
 * libraries out of the ranks. The registry owns all that it returns. */
#pragma once

#include "model/records.h"
#include "registry/module.h"

/* Where to look for accelerators. */
typedef enum {
    KS_SEARCH_NATIVE,
    KS_SEARCH_ANY, /* through PyTorch too, on a host where no other backend finds any */
    KS_SEARCH_ALL,
} KsGpuSearch;

/* Only the registry changes these. Its lists are in order of preference: an op's first
 * implementation that is not missing is the default. */
typedef struct KsRegistry {
    char *module_dir;
    char **plugins;                    /* absolute paths, and then NULL */
    GPtrArray *modules;                /* of KsModule */
    GPtrArray *ops, *backends, *impls; /* of ks_op, KsBackendEntry and KsImplEntry */
} KsRegistry;

typedef struct {
    const char *name;
    const char *missing; /* why it is not in this build, or NULL */
    KsModule *module;
} KsBackendEntry;

typedef struct {
    const char *name, *op, *backend;
    const char *missing; /* why it is not in this build, or NULL */
    KsModule *module;
    ks_impl definition; /* as far as it is known; see ks_impl_load() */
    /* PyTorch's, of an op in C on a backend that is not its own. It is the default only for want of
     * another. */
    gboolean is_last_resort;
} KsImplEntry;

/* `plugins` ends with NULL, or is NULL. A plugin that cannot be used is bad input. Those in
 * Python define nothing until ks_registry_describe_plugins(). */
KsRegistry *ks_registry_new(const char *module_dir, const char *const *plugins, GError **error);
void ks_registry_free(KsRegistry *registry);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KsRegistry, ks_registry_free)

/* One process of a job describes the plugins, by passing NULL. It hands its descriptions, a
 * floating "aay", to the others, where a plugin that differs from its description runs nothing. A
 * second call does nothing. */
gboolean ks_registry_describe_plugins(KsRegistry *registry, const char *const *descriptions,
                                      GError **error);
GVariant *ks_registry_descriptions(const KsRegistry *registry);

/* For one of its `plugins`: the hash of its code, and whether it defines the case's op, backend or
 * implementation. */
const char *ks_plugin_hash(const KsRegistry *registry, const char *path);
gboolean ks_plugin_serves(const KsRegistry *registry, const char *path, const KsCase *spec);

/* NULL where there is none. An op's `params` and `shorthands` are never NULL. */
const ks_op *ks_registry_op(const KsRegistry *registry, const char *name);
const KsBackendEntry *ks_registry_backend(const KsRegistry *registry, const char *name);
const KsImplEntry *ks_registry_impl(const KsRegistry *registry, const char *op, const char *backend,
                                    const char *name);

static inline gboolean ks_is_any_gpu(const char *name)
{
    return g_ascii_strcasecmp(name, KS_ANY_GPU) == 0;
}

/* These open the module, or say why it cannot be. An implementation's `options` is never NULL. */
const ks_op *ks_op_load(const KsRegistry *registry, const char *name, GError **error);
const ks_backend *ks_backend_load(const KsBackendEntry *entry, GError **error);
const ks_impl *ks_impl_load(const KsImplEntry *entry, GError **error);

/* As `missing`, but starts an interpreter to learn that of one that is on request. */
const char *ks_impl_why_missing(const KsRegistry *registry, const KsImplEntry *entry);

/* The vendor library behind a loaded implementation, with its version; empty if there is none. */
const char *ks_impl_library(const KsImplEntry *entry);
