#include "sweep/entry.h"

typedef struct {
    const KsSweep *sweep;
    const KsEntry *entry;
    const KsPlatform *platform;
    KsGridVisit visit;
    void *context;
    GArray *levels[KS_LEVEL_COUNT];
    KsGrid grid;
    const GPtrArray *row_ops; /* those that the row was written for */
    GArray *variants;         /* of the op's last row */
    gboolean tuned;           /* whether that row had a say in them */
} Walk;

static gboolean update_variants(Walk *walk, GError **error)
{
    const GArray *row = walk->levels[KS_LEVEL_ROW];
    gboolean stale = !walk->variants || walk->tuned;
    walk->tuned = FALSE;
    for (guint i = 0; i < row->len; i++)
        walk->tuned |= g_array_index(row, KsAxis, i).key.kind > KS_KEY_DTYPE;
    if (!walk->platform || !(stale || walk->tuned))
        return TRUE;
    g_clear_pointer(&walk->variants, g_array_unref);
    walk->variants = ks_variants_new(&walk->grid, walk->platform, error);
    return walk->variants != NULL;
}

static gboolean visit_row(Walk *walk, const KsLayer *row, GError **error)
{
    KsGrid *grid = &walk->grid;
    grid->name = "";
    grid->location = row->location;
    if (!ks_layer_name(row, &grid->name, error) ||
        (!walk->platform && !ks_layer_check(row, walk->sweep->registry, walk->row_ops, error)))
        return FALSE;
    g_autoptr(GArray) axes =
        ks_axes_new(row, KS_LEVEL_ROW, walk->sweep->registry, walk->row_ops, grid->op, error);
    walk->levels[KS_LEVEL_ROW] = axes;
    return axes && ks_grid_merge(grid, walk->levels, error) && update_variants(walk, error) &&
           walk->visit(grid, row, walk->variants, walk->context, error);
}

static gboolean visit_shapes(Walk *walk, const KsShapeSource *shapes, GError **error)
{
    g_autoptr(GPtrArray) own_op = g_ptr_array_new();
    ks_set_add(own_op, walk->grid.op);
    walk->grid.table = shapes->table;
    for (int index = 0; index < ks_shapes_count(shapes); index++) {
        const ks_op *op = shapes->table ? ks_shapes_file_row_op(shapes->table, index) : NULL;
        if (op && op != walk->grid.op)
            continue;
        walk->grid.row_index = index;
        walk->row_ops = op ? own_op : walk->entry->ops;
        g_auto(KsLayer) row = {0};
        if (!ks_shapes_row(shapes, index, &row, error) || !visit_row(walk, &row, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean visit_op(Walk *walk, const ks_op *op, GError **error)
{
    const KsEntry *entry = walk->entry;
    g_autoptr(GArray) axes =
        ks_axes_new(&entry->layer, KS_LEVEL_ENTRY, walk->sweep->registry, entry->ops, op, error);
    if (!axes)
        return FALSE;
    walk->grid.op = op;
    walk->levels[KS_LEVEL_DEFAULTS] = g_hash_table_lookup(walk->sweep->default_axes, op);
    walk->levels[KS_LEVEL_ENTRY] = axes;
    walk->levels[KS_LEVEL_COMMAND_LINE] = g_hash_table_lookup(walk->sweep->override_axes, op);
    if (entry->shapes->len == 0)
        return visit_row(walk, &(KsLayer){entry->layer.location}, error);
    for (guint i = 0; i < entry->shapes->len; i++)
        if (!visit_shapes(walk, &g_array_index(entry->shapes, KsShapeSource, i), error))
            return FALSE;
    return TRUE;
}

gboolean ks_entry_each_grid(const KsSweep *sweep, const KsEntry *entry, const KsPlatform *platform,
                            KsGridVisit visit, void *context, GError **error)
{
    g_autoptr(GPtrArray) common = g_ptr_array_new();
    g_autoptr(GPtrArray) per_impl = g_ptr_array_new();
    Walk walk = {sweep,
                 entry,
                 platform,
                 visit,
                 context,
                 .grid = {.sweep = entry->name, .common = common, .per_impl = per_impl},
                 .row_ops = entry->ops};
    gboolean walked = TRUE;
    for (guint i = 0; walked && i < entry->ops->len; i++) {
        walked = visit_op(&walk, entry->ops->pdata[i], error);
        g_clear_pointer(&walk.variants, g_array_unref);
    }
    return walked;
}

gboolean ks_count_cases(const KsSweep *sweep, KsLocation location, int64_t count, int64_t *total,
                        GError **error)
{
    *total = ks_plus(*total, count);
    if (*total <= sweep->max_cases && *total < G_MAXINT)
        return TRUE;
    return ks_refuse_at(error, location,
                        "this makes at least %" G_GINT64_FORMAT
                        " cases, and the limit is %" G_GINT64_FORMAT
                        "; narrow the sweep, or raise --max-cases",
                        *total, MIN(sweep->max_cases, G_MAXINT - 1));
}
