#include "sweep/entry.h"

void ks_entry_free(KsEntry *entry)
{
    ks_layer_clear(&entry->layer);
    g_ptr_array_unref(entry->ops);
    g_array_unref(entry->shapes);
    g_ptr_array_unref(entry->exclude);
    g_free(entry);
}

KsEntry *ks_add_entry(KsSweep *sweep)
{
    KsEntry *entry =
        KS_NEW(KsEntry, .name = "", .ops = g_ptr_array_new(),
               .shapes = g_array_new(FALSE, FALSE, sizeof(KsShapeSource)),
               .exclude = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref));
    g_ptr_array_add(sweep->entries, entry);
    return entry;
}

typedef struct {
    const KsSweep *sweep;
    const KsEntry *entry;
    const KsPlatform *platform;
    KsGridVisit visit;
    void *context;
    GPtrArray *levels[KS_LEVEL_COUNT];
    KsGrid grid;
    GArray *variants; /* of the op's last row */
    gboolean tuned;   /* whether that row set more than its problem */
} Walk;

static gboolean update_variants(Walk *walk, GError **error)
{
    const GPtrArray *row = walk->levels[KS_LEVEL_ROW];
    gboolean stale = !walk->variants || walk->tuned;
    walk->tuned = walk->levels[KS_LEVEL_REGIME]->len > 0;
    KS_FOR_EACH (const KsAxis, axis, row)
        walk->tuned |= axis->key.kind > KS_KEY_DTYPE;
    if (!walk->platform || !(stale || walk->tuned))
        return TRUE;
    g_clear_pointer(&walk->variants, g_array_unref);
    walk->variants = ks_variants_new(&walk->grid, walk->platform, error);
    return walk->variants != NULL;
}

static gboolean check_regime(const KsLayer *regime, const ks_op *op, GError **error)
{
    KsKey key;
    for (int i = 0; i < regime->count; i++)
        if (ks_key_find(op, regime->items[i].key, &key) &&
            (key.kind < KS_KEY_SETTING || key.kind > KS_KEY_IMPL))
            return ks_refuse_at(error, regime->location,
                                "a regime has only settings, `backend` and `impl`, and not %s",
                                regime->items[i].key);
    return TRUE;
}

static GPtrArray *read_row_layer(Walk *walk, const KsLayer *layer, KsLevel level,
                                 const GPtrArray *ops, GError **error)
{
    const KsRegistry *registry = walk->sweep->registry;
    if (!walk->platform && !ks_layer_check(layer, registry, ops, error))
        return NULL;
    return walk->levels[level] = ks_axes_new(layer, level, registry, walk->grid.op, error);
}

/* `ops` are those that the row was written for. */
static gboolean visit_row(Walk *walk, const KsLayer *row, const GPtrArray *ops, GError **error)
{
    KsGrid *grid = &walk->grid;
    grid->name = "";
    grid->row = row;
    g_auto(KsLayer) regime =
        grid->file ? ks_shapes_file_regime(grid->file, grid->file_row) : (KsLayer){0};
    if (!ks_layer_name(row, &grid->name, error) || !check_regime(&regime, grid->op, error))
        return FALSE;
    g_autoptr(GPtrArray) axes = read_row_layer(walk, row, KS_LEVEL_ROW, ops, error);
    g_autoptr(GPtrArray) suggested =
        axes ? read_row_layer(walk, &regime, KS_LEVEL_REGIME, ops, error) : NULL;
    return suggested && ks_grid_merge(grid, walk->levels, error) && update_variants(walk, error) &&
           walk->visit(grid, walk->variants, walk->context, error);
}

static gboolean visit_inline_row(Walk *walk, const KsNode *map, GError **error)
{
    g_auto(KsLayer) row = {0};
    if (!ks_layer_from_map(&row, map, "a shapes row", error))
        return FALSE;
    KsKey key;
    for (const KsKeyValue *item = row.items; item < row.items + row.count; item++)
        if (ks_key_find(walk->grid.op, item->key, &key) && key.kind == KS_KEY_STRUCTURE &&
            !g_str_equal(item->key, "name"))
            return ks_refuse_at(error, item->location,
                                "%s belongs to the entry, not to a shapes row", item->key);
    return visit_row(walk, &row, walk->entry->ops, error);
}

static gboolean visit_file(Walk *walk, const KsShapesFile *file, GError **error)
{
    g_autoptr(GPtrArray) own_op = g_ptr_array_new();
    ks_set_add(own_op, walk->grid.op);
    KS_FOR_EACH_STRUCT (const KsShapesRow, row, file->rows) {
        walk->grid.file_row = row;
        if (row->op && row->op != walk->grid.op)
            continue;
        g_auto(KsLayer) keys = ks_shapes_file_keys(file, row);
        if (!visit_row(walk, &keys, row->op ? own_op : walk->entry->ops, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean visit_op(Walk *walk, const ks_op *op, GError **error)
{
    const KsEntry *entry = walk->entry;
    g_autoptr(GPtrArray) axes =
        ks_axes_new(&entry->layer, KS_LEVEL_ENTRY, walk->sweep->registry, op, error);
    if (!axes)
        return FALSE;
    walk->grid.op = op;
    walk->levels[KS_LEVEL_DEFAULTS] = g_hash_table_lookup(walk->sweep->default_axes, op);
    walk->levels[KS_LEVEL_ENTRY] = axes;
    walk->levels[KS_LEVEL_COMMAND_LINE] = g_hash_table_lookup(walk->sweep->override_axes, op);
    if (entry->shapes->len == 0)
        return visit_row(walk, &(KsLayer){entry->layer.location}, entry->ops, error);
    KS_FOR_EACH_STRUCT (const KsShapeSource, source, entry->shapes) {
        walk->grid.file = source->file;
        if (source->file ? !visit_file(walk, source->file, error)
                         : !visit_inline_row(walk, source->map, error))
            return FALSE;
    }
    return TRUE;
}

gboolean ks_entry_each_grid(const KsSweep *sweep, const KsEntry *entry, const KsPlatform *platform,
                            KsGridVisit visit, void *context, GError **error)
{
    g_autoptr(GPtrArray) common = g_ptr_array_new();
    g_autoptr(GPtrArray) per_impl = g_ptr_array_new();
    Walk walk = {sweep, entry, platform, visit, context};
    walk.grid = (KsGrid){.sweep = entry->name, .common = common, .per_impl = per_impl};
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
