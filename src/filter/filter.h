/* --only and `exclude`. The Python package's filter.py does the same as --only, and
 * tests/e2e/test_sweep_only.py holds both to one table. */
#pragma once

#include "keys/layer.h"
#include "model/records.h"

/* Keeps, in order, the records that meet every KEY=VALUE and KEY!=VALUE. `conditions` ends with
 * NULL, or is NULL. A key that neither the registry nor any record knows is bad input. */
gboolean ks_filter(GPtrArray *records, const KsSchema *schema, const KsRegistry *registry,
                   char **conditions, GError **error);

/* Adds the rules under the layer's `exclude`, each a GArray for `rules` to own. */
gboolean ks_exclude_read(GPtrArray *rules, const KsLayer *layer, const KsRegistry *registry,
                         const GPtrArray *ops, GError **error);

/* `given` are the shorthands that made the case, up to one with no name. Any other shorthand is
 * worked out from its targets. */
gboolean ks_is_excluded(const GPtrArray *rules, const KsCase *spec, const KsNamedValue *given);
