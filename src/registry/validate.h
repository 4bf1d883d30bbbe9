/* Refuses definitions that the harness could not run or store. Private to the registry. */
#pragma once

#include "registry/registry.h"

/* The parameters of the registry's ops so far share columns with this one's. */
gboolean ks_validate_op(const ks_op *op, const KsRegistry *registry, GError **error);
gboolean ks_validate_backend(const ks_backend *backend, GError **error);
gboolean ks_validate_impl(const ks_impl *impl, GError **error);
