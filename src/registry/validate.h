/* Refuses definitions that the harness could not run or store. Private to the registry. */
#pragma once

#include "registry/registry.h"

/* `known` holds the ops so far, whose parameters share columns with this one's. */
gboolean ks_validate_op(const ks_op *op, const GPtrArray *known, GError **error);
gboolean ks_validate_backend(const ks_backend *backend, GError **error);
gboolean ks_validate_impl(const ks_impl *impl, GError **error);
