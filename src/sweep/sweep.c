#include "sweep/sweep.h"

#include "keys/text_file.h"
#include "keys/yaml.h"
#include "model/fault.h"
#include "sweep/entry.h"

static gboolean read_file(KsSweep *sweep, const char *path, GError **error)
{
    g_autofree char *lower = g_ascii_strdown(path, -1);
    if (g_str_has_suffix(lower, ".csv") || g_str_has_suffix(lower, ".tsv"))
        return ks_refuse(
            error,
            "%s is a list of shapes; write shapes=%s, with op=NAME unless it has an `op` column",
            path, path);
    char *text = ks_text_file_read(path, error);
    const KsNode *root = text ? ks_yaml_parse(sweep->pool, ks_intern(path), text, error) : NULL;
    g_ptr_array_add(sweep->pool, sweep->info.text = text);
    return root && ks_read_top_level(sweep, root, error);
}

/* For the keys that are the same for all of an entry's rows. */
static const KsLayer *find_winner(const KsSweep *sweep, const KsEntry *entry, const char *key)
{
    if (ks_layer_find(&sweep->overrides, key))
        return &sweep->overrides;
    return ks_layer_find(&entry->layer, key) ? &entry->layer : &sweep->defaults;
}

static gboolean read_ops(const KsSweep *sweep, KsEntry *entry, GError **error)
{
    static const KsSyntax syntax = {KS_FORM_NAME, {"op"}};
    const KsKeyValue *item = ks_layer_find(find_winner(sweep, entry, "op"), "op");
    if (!item && ks_layer_find(find_winner(sweep, entry, "shapes"), "shapes"))
        return TRUE; /* its rows may name them */
    if (!item)
        return ks_refuse_at(error, entry->layer.location,
                            "no op is named; add %s; `ksweep ops` lists them",
                            entry->layer.location.file ? "`op: NAME`" : "op=NAME or a sweep file");
    g_auto(KsSeries) series = {0};
    if (!ks_series_parse(&series, &syntax, &item->value, error))
        return FALSE;
    for (int i = 0; i < series.range_count; i++) {
        const ks_op *op =
            ks_op_named(sweep->registry, series.ranges[i].first.text, item->location, error);
        if (!op)
            return FALSE;
        ks_set_add(entry->ops, op);
    }
    return TRUE;
}

/* The defaults and the command line are held to the ops of the whole sweep. */
static gboolean read_shared(KsSweep *sweep, const KsLayer *layer, KsLevel level,
                            const GPtrArray *ops, GHashTable *axes_by_op, GError **error)
{
    if (!ks_layer_check(layer, sweep->registry, ops, error))
        return FALSE;
    KS_FOR_EACH (ks_op, op, ops) {
        GPtrArray *axes = ks_axes_new(layer, level, sweep->registry, op, error);
        if (!axes)
            return FALSE;
        g_hash_table_insert(axes_by_op, op, axes);
    }
    return ks_exclude_read(sweep->exclude, layer, sweep->registry, ops, error);
}

/* The layers' columns.THEIRS, from the highest layer down. */
static KsLayer list_renames(const KsSweep *sweep, const KsEntry *entry)
{
    const KsLayer *layers[] = {&sweep->overrides, &entry->layer, &sweep->defaults};
    KsLayer renames = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(layers); i++) {
        renames.items = g_renew(KsKeyValue, renames.items, renames.count + layers[i]->count);
        for (int j = 0; j < layers[i]->count; j++)
            if (g_str_has_prefix(layers[i]->items[j].key, KS_COLUMN_PREFIX))
                renames.items[renames.count++] = layers[i]->items[j];
    }
    return renames;
}

static void warn_of_unused_renames(const KsSweep *sweep, const KsLayer *layer)
{
    for (int i = 0; i < layer->count; i++) {
        const KsKeyValue *item = &layer->items[i];
        if (g_str_has_prefix(item->key, KS_COLUMN_PREFIX) &&
            !g_hash_table_contains(sweep->renamed, item->key))
            ks_warn_at(sweep->info.warnings, item->location, "no shapes file has a column \"%s\"",
                       item->key + strlen(KS_COLUMN_PREFIX));
    }
}

static gboolean read_shapes(KsSweep *sweep, KsEntry *entry, int64_t *row_total, GError **error)
{
    const KsKeyValue *item = ks_layer_find(find_winner(sweep, entry, "shapes"), "shapes");
    g_auto(KsLayer) renames = list_renames(sweep, entry);
    KsShapesContext context = {sweep->registry, entry->ops,       &renames,
                               sweep->renamed,  sweep->max_cases, sweep->info.warnings};
    if (item && !ks_read_shape_sources(sweep, entry->shapes, &item->value, &context, error))
        return FALSE;
    int64_t row_count = 0, ops_per_row = MAX(1, entry->ops->len);
    KS_FOR_EACH_STRUCT (const KsShapeSource, shapes, entry->shapes) {
        row_count += shapes->file ? shapes->file->rows->len : 1;
        for (guint j = 0; shapes->file && j < shapes->file->ops->len; j++)
            ks_set_add(entry->ops, shapes->file->ops->pdata[j]);
    }
    return ks_count_cases(sweep, entry->layer.location, row_count * ops_per_row, row_total, error);
}

/* A mistake in the entry explains one in its shapes, so it comes first wherever the ops allow. */
static gboolean read_entry(KsSweep *sweep, KsEntry *entry, int64_t *row_total, GError **error)
{
    gboolean names_ops = entry->ops->len > 0;
    return (names_ops || read_shapes(sweep, entry, row_total, error)) &&
           ks_layer_check(&entry->layer, sweep->registry, entry->ops, error) &&
           ks_layer_name(find_winner(sweep, entry, "name"), &entry->name, error) &&
           ks_exclude_read(entry->exclude, &entry->layer, sweep->registry, entry->ops, error) &&
           (!names_ops || read_shapes(sweep, entry, row_total, error));
}

/* The platform can only add to this count. */
static gboolean check_grid(const KsGrid *grid, const GArray *variants, void *context,
                           GError **error)
{
    KsSweep *sweep = context;
    ks_grid_lint(grid, sweep->info.warnings);
    KsGpuSearch gpu_search = ks_grid_gpu_search(grid, sweep->registry);
    sweep->info.gpu_search = MAX(sweep->info.gpu_search, gpu_search);
    int64_t count = ks_times(grid->repeats, ks_axes_count(grid->common));
    return ks_count_cases(sweep, grid->row->location, count, &sweep->least_cases, error);
}

static gboolean check_show(const KsSweep *sweep, const GPtrArray *ops, GError **error)
{
    const char *by = sweep->info.show_by;
    KsKey key;
    if (!by || ks_schema_find(&ks_result_schema, by) ||
        (ks_key_find_any(ops, by, &key) &&
         (key.kind == KS_KEY_PARAM || key.kind == KS_KEY_OPTION || key.kind == KS_KEY_ENV)))
        return TRUE;
    return ks_refuse_column(error, sweep->show_location, by, ops, &ks_result_schema);
}

static gboolean read_entries(KsSweep *sweep, GError **error)
{
    GPtrArray *ops = sweep->ops;
    int64_t row_total = 0;
    KS_FOR_EACH (KsEntry, entry, sweep->entries) {
        if (!read_ops(sweep, entry, error) || !read_entry(sweep, entry, &row_total, error))
            return FALSE;
        KS_FOR_EACH (const ks_op, op, entry->ops)
            ks_set_add(ops, op);
        warn_of_unused_renames(sweep, &entry->layer);
    }
    warn_of_unused_renames(sweep, &sweep->defaults);
    warn_of_unused_renames(sweep, &sweep->overrides);
    if (!check_show(sweep, ops, error) ||
        !read_shared(sweep, &sweep->defaults, KS_LEVEL_DEFAULTS, ops, sweep->default_axes, error) ||
        !read_shared(sweep, &sweep->overrides, KS_LEVEL_COMMAND_LINE, ops, sweep->override_axes,
                     error))
        return FALSE;
    KS_FOR_EACH (const KsEntry, entry, sweep->entries)
        if (!ks_entry_each_grid(sweep, entry, NULL, check_grid, sweep, error))
            return FALSE;
    return TRUE;
}

static KsSweep *sweep_new(const KsRegistry *registry, int64_t max_cases)
{
    return KS_NEW(
        KsSweep, .registry = registry, .max_cases = max_cases,
        .pool = g_ptr_array_new_with_free_func(g_free),
        .info = {"", g_ptr_array_new_with_free_func(g_free),
                 g_ptr_array_new_with_free_func(g_free)},
        .texts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .parsed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                        (GDestroyNotify)ks_shapes_file_free),
        .default_axes = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref),
        .override_axes = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref),
        .entries = g_ptr_array_new_with_free_func((GDestroyNotify)ks_entry_free),
        .ops = g_ptr_array_new(), .renamed = g_hash_table_new(NULL, NULL),
        .exclude = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref));
}

KsSweep *ks_sweep_read(const KsRegistry *registry, const char *path, const char *const *assignments,
                       int64_t max_cases, GError **error)
{
    g_autoptr(KsSweep) sweep = sweep_new(registry, max_cases);
    for (; assignments && *assignments; assignments++)
        if (!ks_layer_add_assignment(&sweep->overrides, sweep->pool, *assignments, error))
            return NULL;
    if (!path)
        ks_add_entry(sweep);
    else if (!read_file(sweep, path, error))
        return NULL;
    return read_entries(sweep, error) ? g_steal_pointer(&sweep) : NULL;
}

void ks_sweep_free(KsSweep *sweep)
{
    g_ptr_array_unref(sweep->exclude);
    g_ptr_array_unref(sweep->ops);
    g_ptr_array_unref(sweep->entries);
    g_hash_table_unref(sweep->override_axes);
    g_hash_table_unref(sweep->default_axes);
    ks_layer_clear(&sweep->overrides);
    ks_layer_clear(&sweep->defaults);
    g_hash_table_unref(sweep->renamed);
    g_hash_table_unref(sweep->parsed);
    g_hash_table_unref(sweep->texts);
    g_ptr_array_unref(sweep->info.hashes);
    g_ptr_array_unref(sweep->info.warnings);
    g_ptr_array_unref(sweep->pool);
    g_free(sweep);
}

void ks_sweep_take_torch(KsSweep *sweep)
{
    sweep->takes_torch = TRUE;
    sweep->info.gpu_search = KS_SEARCH_ALL;
}

const KsSweepInfo *ks_sweep_info(const KsSweep *sweep)
{
    return &sweep->info;
}

const char *ks_sweep_shorthands(const KsSweep *sweep)
{
    g_autoptr(GString) lines = g_string_new(NULL);
    KS_FOR_EACH (const ks_op, op, sweep->ops) {
        for (const ks_shorthand *each = op->shorthands; each->name; each++) {
            g_string_append_printf(lines, "%s %s", op->name, each->name);
            for (const char *const *target = each->targets; *target && !each->derive; target++)
                g_string_append_printf(lines, " %s", *target);
            g_string_append_c(lines, '\n');
        }
    }
    return ks_intern(lines->str);
}
