/* Precedence: lays the defaults, an entry, a shapes row and the command line over each other, and
 * keeps the keys that are not overridden. */
#pragma once

#include "keys/key.h"
#include "registry/problem.h"
#include "shapes/file.h"

typedef enum {
    KS_LEVEL_REGIME, /* what a workload suggests for a row, which any word of the user's beats */
    KS_LEVEL_DEFAULTS,
    KS_LEVEL_ENTRY,
    KS_LEVEL_ROW,
    KS_LEVEL_COMMAND_LINE,
    KS_LEVEL_COUNT,
} KsLevel;

/* A key with its values, as one op reads them. */
typedef struct {
    KsKey key;
    KsKeyValue item;
    KsLevel level;
    KsSeries series; /* an option has none */
} KsAxis;

void ks_axis_free(KsAxis *axis);

/* The keys that `op` has of a layer, as KsAxis that the array owns. */
GPtrArray *ks_axes_new(const KsLayer *layer, KsLevel level, const KsRegistry *registry,
                       const ks_op *op, GError **error);

/* The points that the axes make, sticking at INT64_MAX. */
int64_t ks_axes_count(const GPtrArray *axes);

/* Like an odometer: the last axis turns fastest. FALSE when it is back at the first point. */
gboolean ks_axes_next(const GPtrArray *axes, KsCursor *cursors);

/* One op and one shapes row of an entry. It borrows the axes. */
typedef struct {
    const ks_op *op;
    const char *sweep, *name;
    const KsShapesFile *file; /* that has the row, or NULL */
    const KsShapesRow *file_row;
    const KsLayer *row;                  /* without shapes, it has only the location of the entry */
    const KsAxis *owners[KS_MAX_PARAMS]; /* the parameter or shorthand that sets each parameter */
    const KsAxis *backend, *impl;        /* NULL where left out */
    const KsAxis *overridden_backend;    /* the last that lost to `backend`, or NULL */
    int64_t repeats;
    /* In the order written. Every implementation takes all of `common`, and those of `per_impl`
     * that it has: threads and options. */
    GPtrArray *common, *per_impl;
} KsGrid;

/* Fills all that follows `row`, into the two arrays given. Refuses a missing parameter. */
gboolean ks_grid_merge(KsGrid *grid, GPtrArray *const levels[KS_LEVEL_COUNT], GError **error);
