/* What the title of a shapes file's column may mean. */
#pragma once

#include "keys/layer.h"

#define KS_IGNORE "ignore" /* as the OURS of columns.THEIRS=OURS */

/* A column that says what a row is to its workload. It is named after its field of /workloads. */
typedef struct {
    ks_param syntax;
    const char *synonyms;
} KsWorkloadColumn;

#define KS_WORKLOAD_COLUMN_COUNT 10
extern const KsWorkloadColumn ks_workload_columns[KS_WORKLOAD_COLUMN_COUNT];

typedef struct {
    GHashTable *keys; /* by their letters */
    GPtrArray *problem_keys;
    const KsLayer *renames; /* columns.THEIRS, of which the first to fit a title holds */
} KsKnownTitles;

KsKnownTitles ks_known_titles(const GPtrArray *ops,
                              const KsLayer *renames); /* free the first two */

/* All of these give NULL for none. Letter case, spaces and punctuation do not count. */
const KsKeyValue *ks_title_rename(const KsKnownTitles *known, const char *title);
const char *ks_title_key(const KsKnownTitles *known, const char *title); /* interned */
const char *ks_title_synonym(const char *title); /* the key that it is another tool's word for */

/* Whether its numbers are about a row, as a time or an index is, and no part of its problem. */
gboolean ks_title_is_remark(const char *title);

/* Its index among those columns, or -1. */
int ks_title_workload_column(const KsKnownTitles *known, const char *title);

/* The one of `keys`, which ends with NULL, that the title may be a slip for or a short form of. */
const char *ks_title_misspells(const char *title, const char *const *keys);

gboolean ks_title_is(const char *title, const char *words); /* one of these, between spaces */
