/* --only KEY=VALUE and KEY!=VALUE: keeps what meets every one of them. The Python package's
 * conditions.py is the duplicate of this, and tests/e2e/test_sweep_only.py holds both to one table.
 */
#pragma once

#include "model/records.h"
#include "registry/registry.h"

/* `conditions` ends with NULL, or is NULL. Both remove what does not match and keep the order.
 * A key that neither the registry nor any record knows is bad input. */
gboolean ks_filter_cases(GPtrArray *cases, const KsRegistry *registry,
                         const char *const *conditions, GError **error);
gboolean ks_filter_results(GPtrArray *results, const KsRegistry *registry,
                           const char *const *conditions, GError **error);
