/* Watches the columns of a shapes file that give no key, since ignoring one may time another
 * problem than the file means. */
#pragma once

#include "shapes/csv.h"
#include "shapes/header.h"

typedef struct KsUnknownColumns KsUnknownColumns;

/* It borrows all of these. */
KsUnknownColumns *ks_unknown_columns_new(const KsCsvHeader *header, const KsKnownTitles *known,
                                         const KsRegistry *registry, const GPtrArray *ops);
void ks_unknown_columns_free(KsUnknownColumns *ignored);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KsUnknownColumns, ks_unknown_columns_free)

/* Refuses a row that asks for a second type, or for what only other ops can do. */
gboolean ks_unknown_columns_take_row(KsUnknownColumns *ignored, const KsCsvRow *row,
                                     GError **error);

/* After the last row: refuses a column that looks like a misspelt parameter, and warns of the
 * others, and of the rows that only they tell apart. */
gboolean ks_unknown_columns_finish(const KsUnknownColumns *ignored, GPtrArray *warnings,
                                   GError **error);

/* 'columns "a", "b"', interned; NULL where no column with anything in it is ignored unasked. */
const char *ks_unknown_columns_titles(const KsUnknownColumns *ignored);
