/* Knows every op, backend and implementation, built in or from a plugin.
 *
 * Built-in modules are listed in modules.ini, those that were not built too. One that holds no
 * op is opened only when its code or its options are asked for, which keeps drivers and vendor
 * libraries out of the ranks. The registry owns all that it returns.
 *
 * A plugin may be older than a built-in name. Its op, backend or implementation then takes the
 * place of the built-in one, whose implementations go with it. */
#pragma once

#include <glib.h>
#include <ksweep/plugin.h>

typedef struct KsRegistry KsRegistry;
typedef struct KsModule KsModule;

typedef struct {
    const char *name;
    const char *missing; /* why it is not in this build, or NULL */
    KsModule *module;
} KsBackendEntry;

typedef struct {
    const char *name, *op, *backend;
    const char *missing; /* why it is not in this build, or NULL */
    KsModule *module;
} KsImplEntry;

/* `plugins` ends with NULL, or is NULL. A plugin that cannot be used is bad input. */
KsRegistry *ks_registry_new(const char *module_dir, const char *const *plugins, GError **error);
void ks_registry_free(KsRegistry *registry);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KsRegistry, ks_registry_free)

const char *ks_registry_module_dir(const KsRegistry *registry);
const GPtrArray *ks_registry_plugins(const KsRegistry *registry); /* of absolute paths */

/* In order of preference: an op's first implementation that is not missing is the default. */
const GPtrArray *ks_registry_ops(const KsRegistry *registry);      /* of ks_op */
const GPtrArray *ks_registry_backends(const KsRegistry *registry); /* of KsBackendEntry */
const GPtrArray *ks_registry_impls(const KsRegistry *registry);    /* of KsImplEntry */

/* NULL where there is none. An op's `params` and `shorthands` are never NULL. */
const ks_op *ks_registry_op(const KsRegistry *registry, const char *name);
const KsBackendEntry *ks_registry_backend(const KsRegistry *registry, const char *name);
const KsImplEntry *ks_registry_impl(const KsRegistry *registry, const char *op, const char *backend,
                                    const char *name);

gboolean ks_op_is_built_in(const KsRegistry *registry, const ks_op *op);

/* These open the module, or say why it cannot be. An implementation's `options` is never NULL. */
const ks_backend *ks_backend_load(const KsBackendEntry *entry, GError **error);
const ks_impl *ks_impl_load(const KsImplEntry *entry, GError **error);

/* The vendor library behind a loaded implementation, with its version; empty if there is none. */
const char *ks_impl_library(const KsImplEntry *entry);
