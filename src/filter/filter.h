/* --only KEY=VALUE and KEY!=VALUE: keeps what meets every one of them. The Python package's
 * filter.py does the same, and tests/e2e/test_sweep_only.py holds both to one table.
 */
#pragma once

#include "model/fields.h"
#include "registry/registry.h"

/* `conditions` ends with NULL, or is NULL. Removes what does not match and keeps the order.
 * A key that neither the registry nor any record knows is bad input. */
gboolean ks_filter(GPtrArray *records, const KsSchema *schema, const KsRegistry *registry,
                   char **conditions, GError **error);
