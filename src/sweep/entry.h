/* A sweep as it was read, and the steps that read and check it. Private to this room. */
#pragma once

#include "filter/filter.h"
#include "sweep/sweep.h"
#include "sweep/variant.h"

/* One row written inline, or else a file's. */
typedef struct {
    const KsNode *map;
    const KsShapesFile *file;
} KsShapeSource;

typedef struct {
    KsLayer layer;
    const char *name;
    GPtrArray *ops;
    GArray *shapes; /* of KsShapeSource; empty where the entry has none */
    GPtrArray *exclude;
} KsEntry;

struct KsSweep {
    const KsRegistry *registry;
    int64_t max_cases, least_cases;
    KsSweepInfo info;
    gboolean takes_torch;
    GPtrArray *pool;
    GHashTable *texts, *parsed; /* of the shapes files, so that each is read once */
    GHashTable *renamed;        /* the keys columns.THEIRS that some file had a column for */
    KsLocation show_location;
    KsLayer defaults, overrides;
    GHashTable *default_axes, *override_axes; /* by op */
    GPtrArray *entries, *ops;
    GPtrArray *exclude; /* the rules of the defaults and of the command line */
};

/* Adds the entries, and takes the defaults and `show`, from the root of a sweep file. */
gboolean ks_read_top_level(KsSweep *sweep, const KsNode *root, GError **error);
KsEntry *ks_add_entry(KsSweep *sweep);
void ks_entry_free(KsEntry *entry);

/* Appends KsShapeSource. A path starts from the file that names it, or else the working folder. */
gboolean ks_read_shape_sources(KsSweep *sweep, GArray *shapes, const KsNode *node,
                               const KsShapesContext *context, GError **error);

/* Warns of what is valid, but may well not be what was meant. */
void ks_grid_lint(const KsGrid *grid, GPtrArray *warnings);

/* Refuses an opt.NAME that would do nothing. `keys` were written for `ops`; `impls` are in use. */
gboolean ks_check_options(const KsSweep *sweep, const KsPlatform *platform, const KsLayer *keys,
                          const GPtrArray *ops, const GPtrArray *impls, GError **error);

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
