/* Refuses definitions that the harness could not run or store. Private to the registry. */
#pragma once

#include <glib.h>
#include <ksweep/plugin.h>

/* Refuses a name that is in use, and says what to rename. `clash` completes the sentence. */
gboolean ks_refuse_taken(GError **error, const char *what, const char *name, const char *clash);

/* The parameters of the `known` ops share columns with this one's. */
gboolean ks_validate_op(const ks_op *op, const GPtrArray *known, GError **error);
gboolean ks_validate_backend(const ks_backend *backend, GError **error);
gboolean ks_validate_impl(const ks_impl *impl, GError **error);
