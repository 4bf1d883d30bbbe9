/* --by COLUMN --baseline VALUE: one line a problem, with its variants side by side. */
#pragma once

#include "registry/registry.h"
#include "view/export.h"

/* Fails if there is no such column, or no row with that value. A NULL `baseline` is the first.
 * `columns` (KsColumn) are those of the results. */
gboolean ks_ratios_print(const GPtrArray *results, const GArray *columns,
                         const KsRegistry *registry, KsFormat format, const char *by,
                         const char *baseline, GError **error);
