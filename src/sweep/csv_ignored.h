/* Watches the columns of a shapes file that give no key, since ignoring one may time another
 * problem than the file means. */
#pragma once

#include "sweep/csv_header.h"
#include "sweep/csv_rows.h"

typedef struct KsIgnored KsIgnored;

/* It borrows all of these. */
KsIgnored *ks_ignored_new(const KsCsvHeader *header, const KsVocabulary *vocabulary,
                          const KsRegistry *registry, const GPtrArray *ops);
void ks_ignored_free(KsIgnored *ignored);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KsIgnored, ks_ignored_free)

/* Refuses a row that asks for a second type, or for what only other ops can do. */
gboolean ks_ignored_take_row(KsIgnored *ignored, const KsCsvRow *row, GError **error);

/* After the last row: refuses a column that looks like a misspelt parameter, and warns of the
 * others, and of the rows that only they tell apart. */
gboolean ks_ignored_finish(const KsIgnored *ignored, GPtrArray *warnings, GError **error);

/* 'columns "a", "b"', interned; NULL where no column with anything in it is ignored unasked. */
const char *ks_ignored_titles(const KsIgnored *ignored);
