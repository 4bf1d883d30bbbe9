/* What the title of a shapes file's column may mean. */
#pragma once

#include "keys/layer.h"

#define KS_IGNORE "ignore" /* as the OURS of columns.THEIRS=OURS */

/* The columns that say how much a row counts in a workload. */
typedef enum { KS_WEIGHT_CALLS, KS_WEIGHT_TIME, KS_WEIGHT_SHARE, KS_WEIGHT_NONE } KsWeight;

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

KsWeight ks_title_weight(const KsKnownTitles *known, const char *title);

/* The one of `keys`, which ends with NULL, that the title may be a slip for or a short form of. */
const char *ks_title_misspells(const char *title, const char *const *keys);

gboolean ks_title_is(const char *title, const char *words); /* one of these, between spaces */
