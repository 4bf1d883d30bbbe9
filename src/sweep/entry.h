/* A sweep as it was read, and the walk over its grids. Private to this room. */
#pragma once

#include "filter/rule.h"
#include "sweep/shape_sources.h"
#include "sweep/sweep.h"
#include "sweep/top_level.h"
#include "sweep/variant.h"

typedef struct {
    KsLayer layer;
    const char *name;
    GPtrArray *ops;
    GArray *shapes;     /* of KsShapeSource; empty where the entry has none */
    GPtrArray *exclude; /* of KsRule */
} KsEntry;

struct KsSweep {
    const KsRegistry *registry;
    int64_t max_cases, least_cases;
    KsSeek seek;
    char *text;
    GPtrArray *pool, *warnings;
    KsShapeFiles files;
    GHashTable *renamed; /* the keys columns.THEIRS that some file had a column for */
    KsTopLevel top;
    KsLayer defaults, overrides;
    GHashTable *default_axes, *override_axes; /* by op */
    GPtrArray *entries, *ops;
    GPtrArray *exclude; /* the rules of the defaults and of the command line */
};

/* `variants` is NULL without a platform. */
typedef gboolean (*KsGridVisit)(const KsGrid *grid, const GArray *variants, void *context,
                                GError **error);

/* Visits each op of the entry with each of its shapes rows. The first walk has no platform, and is
 * the one that checks the rows' keys. */
gboolean ks_entry_each_grid(const KsSweep *sweep, const KsEntry *entry, const KsPlatform *platform,
                            KsGridVisit visit, void *context, GError **error);

/* Adds `count` to `total`, and refuses what is then past the limit. */
gboolean ks_count_cases(const KsSweep *sweep, KsLocation location, int64_t count, int64_t *total,
                        GError **error);
