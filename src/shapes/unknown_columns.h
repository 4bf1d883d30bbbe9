/* Watches the columns of a shapes file that give no key, since ignoring one may time another
 * problem than the file means. */
#pragma once

#include "shapes/header.h"

typedef struct KsUnknownColumns KsUnknownColumns;

/* It borrows all of these. */
KsUnknownColumns *ks_unknown_columns_new(const KsHeader *header, const KsRegistry *registry,
                                         const GPtrArray *ops);
void ks_unknown_columns_free(KsUnknownColumns *unknown);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KsUnknownColumns, ks_unknown_columns_free)

/* Refuses a row that asks for a second type, or for what only other ops can do. */
gboolean ks_unknown_columns_take_row(KsUnknownColumns *unknown, const KsCsv *row, GError **error);

/* After the last row: refuses a column whose title or values suit a parameter that no column
 * gives. Warns of the others, and of the rows that only they tell apart. */
gboolean ks_unknown_columns_finish(const KsUnknownColumns *unknown, GPtrArray *warnings,
                                   GError **error);
