/* Turns each grid into cases. */
#include "model/fault.h"
#include "sweep/entry.h"
#include "sweep/point.h"

#define LARGE_GRID 10000 /* cases */

typedef struct {
    const KsSweep *sweep;
    const KsEntry *entry;
    KsPlatform platform;
    GPtrArray *cases;
    GHashTable *by_id;
    GHashTable *names;   /* owns the name of each case that rows of several names gave */
    int64_t entry_count; /* of the cases that the entry's rules let through, equal ones too */
    int64_t excluded_count;
    int64_t case_total;
    GPtrArray *impls;    /* that the entry uses */
    KsLayer row_options; /* of the entry's rows: the first of each name */
    KsCase blank;
} Expansion;

static gboolean count_grid(const KsGrid *grid, const GArray *variants, void *context,
                           GError **error)
{
    Expansion *expansion = context;
    int64_t count = 0;
    KS_FOR_EACH_STRUCT (const KsVariant, variant, variants) {
        ks_set_add(expansion->impls, variant->impl);
        count = ks_plus(count, ks_axes_count(variant->axes));
    }
    KS_FOR_EACH (const KsAxis, axis, grid->per_impl)
        if (axis->level == KS_LEVEL_ROW && !ks_layer_find(&expansion->row_options, axis->item.key))
            ks_layer_add(&expansion->row_options, axis->item, NULL);
    count = ks_times(ks_times(count, grid->repeats), ks_axes_count(grid->common));
    return ks_count_cases(expansion->sweep, grid->row->location, count, &expansion->case_total,
                          error);
}

/* The limit of cases and the options depend on the platform, and come before any case is made. */
static gboolean check_entries(Expansion *expansion, GError **error)
{
    const KsSweep *sweep = expansion->sweep;
    const KsPlatform *platform = &expansion->platform;
    g_autoptr(GPtrArray) all_impls = g_ptr_array_new();
    KS_FOR_EACH (const KsEntry, entry, sweep->entries) {
        g_autoptr(GPtrArray) impls = expansion->impls = g_ptr_array_new();
        gboolean counted = ks_entry_each_grid(sweep, entry, platform, count_grid, expansion, error);
        g_auto(KsLayer) row_options = expansion->row_options;
        expansion->row_options = (KsLayer){0};
        if (!counted ||
            !ks_check_options(sweep, platform, &entry->layer, entry->ops, impls, error) ||
            !ks_check_options(sweep, platform, &row_options, entry->ops, impls, error))
            return FALSE;
        KS_FOR_EACH (const KsImplEntry, impl, impls)
            ks_set_add(all_impls, impl);
    }
    return ks_check_options(sweep, platform, &sweep->defaults, sweep->ops, all_impls, error) &&
           ks_check_options(sweep, platform, &sweep->overrides, sweep->ops, all_impls, error);
}

static gboolean refuse_point(const KsPoint *point, const KsCase *spec, GError **error)
{
    gboolean is_product = ks_axes_count(point->grid->common) > 1;
    return ks_refuse_at(error, point->grid->row->location, "%s %s: %s%s", spec->op, spec->problem,
                        point->why.text, is_product ? "; `exclude` can leave such cases out" : "");
}

static void add_name(const Expansion *expansion, KsCase *first, const KsGrid *grid)
{
    if (!*grid->name || grid->name == first->name)
        return;
    g_autofree char *known = g_strconcat(KS_NAME_SEPARATOR, first->name, KS_NAME_SEPARATOR, NULL);
    g_autofree char *name = g_strconcat(KS_NAME_SEPARATOR, grid->name, KS_NAME_SEPARATOR, NULL);
    if (strstr(known, name))
        return;
    if (strlen(first->name) + strlen(KS_NAME_SEPARATOR) + strlen(grid->name) > KS_MAX_TEXT_BYTES) {
        ks_warn_at(expansion->sweep->info.warnings, (KsLocation){grid->row->location.file},
                   "%s %s has more than %d bytes of names, and keeps only the first", first->op,
                   first->problem, KS_MAX_TEXT_BYTES);
        return;
    }
    first->name = g_strconcat(first->name, *first->name ? KS_NAME_SEPARATOR : "", grid->name, NULL);
    g_hash_table_insert(expansion->names, first, (char *)first->name);
}

static void intern_name(void *spec, void *name, void *unused)
{
    ((KsCase *)spec)->name = ks_intern(name);
}

/* What the id leaves out are limits, and equal cases get the most that any of them asked for. */
static void take_longest_limits(KsCase *first, const KsCase *equal)
{
    KS_FOR_EACH_FIELD (field, &ks_case_schema) {
        if (field->role == KS_ROLE_LIMIT &&
            ks_field_get(field, equal).number > ks_field_get(field, first).number)
            ks_field_set(field, first, ks_field_get(field, equal));
    }
}

static gboolean add_case(Expansion *expansion, const KsPoint *point, const KsCase *draft,
                         GError **error)
{
    g_autoptr(KsCase) spec = g_memdup2(draft, sizeof *draft);
    ks_problem_fill_case(&point->problem, spec);
    if (ks_is_excluded(expansion->entry->exclude, spec, point->shorthands) ||
        ks_is_excluded(expansion->sweep->exclude, spec, point->shorthands)) {
        expansion->excluded_count++;
        return TRUE;
    }
    if (!point->exists)
        return refuse_point(point, spec, error);
    expansion->entry_count++;
    KsCase *first = g_hash_table_lookup(expansion->by_id, spec->case_id);
    if (first) {
        add_name(expansion, first, point->grid);
        take_longest_limits(first, spec);
    } else {
        g_hash_table_insert(expansion->by_id, (void *)spec->case_id, spec);
        g_ptr_array_add(expansion->cases, g_steal_pointer(&spec));
    }
    return TRUE;
}

static gboolean add_variant(Expansion *expansion, const KsPoint *point, const KsVariant *variant,
                            GError **error)
{
    KsCursor cursors[KS_MAX_PARAMS + 1] = {0};
    KsCase draft = point->spec;
    draft.backend = variant->impl->backend;
    draft.impl = variant->impl->name;
    draft.id_options = "";
    do {
        ks_case_apply_variant(&draft, variant->axes, cursors);
        for (draft.repeat = 0; draft.repeat < point->grid->repeats; draft.repeat++)
            if (!add_case(expansion, point, &draft, error))
                return FALSE;
    } while (ks_axes_next(variant->axes, cursors));
    return TRUE;
}

static gboolean add_point(Expansion *expansion, const KsPoint *point, const GArray *variants,
                          GError **error)
{
    KS_FOR_EACH_STRUCT (const KsVariant, variant, variants)
        if (!add_variant(expansion, point, variant, error))
            return FALSE;
    return TRUE;
}

/* Sizes overflow at a grid's far corner, and a million cases should not come before the refusal.
 * A problem that does not exist is excluded or refused, so this adds no case. */
static gboolean try_last_point(Expansion *expansion, KsPoint *point, const GArray *variants,
                               GError **error)
{
    const GPtrArray *axes = point->grid->common;
    for (guint i = 0; i < axes->len; i++) {
        const KsSeries *series = &((const KsAxis *)axes->pdata[i])->series;
        int range = series->range_count - 1;
        point->cursors[i] = (KsCursor){range, series->ranges[range].count - 1};
    }
    ks_point_describe(point);
    ks_axes_next(axes, point->cursors); /* back to the first */
    return point->exists || add_point(expansion, point, variants, error);
}

static gboolean expand_grid(const KsGrid *grid, const GArray *variants, void *context,
                            GError **error)
{
    Expansion *expansion = context;
    g_autofree KsCursor *cursors = g_new0(KsCursor, grid->common->len);
    KsPoint point = {grid, cursors, expansion->blank};
    point.spec.sweep = grid->sweep;
    point.spec.name = grid->name;
    if (ks_axes_count(grid->common) > LARGE_GRID &&
        !try_last_point(expansion, &point, variants, error))
        return FALSE;
    do {
        ks_point_describe(&point);
        if (!add_point(expansion, &point, variants, error))
            return FALSE;
    } while (variants->len > 0 && ks_axes_next(grid->common, cursors));
    return TRUE;
}

static gboolean expand_entries(Expansion *expansion, GError **error)
{
    const KsSweep *sweep = expansion->sweep;
    KS_FOR_EACH (const KsEntry, entry, sweep->entries) {
        expansion->entry = entry;
        expansion->entry_count = expansion->excluded_count = 0;
        if (!ks_entry_each_grid(sweep, entry, &expansion->platform, expand_grid, expansion, error))
            return FALSE;
        if (expansion->entry_count == 0 && expansion->excluded_count > 0)
            ks_warn_at(sweep->info.warnings, entry->layer.location,
                       "`exclude` leaves out this whole entry");
    }
    /* Whatever loses an entry has given a warning. */
    return expansion->cases->len > 0 ||
           ks_refuse(error, "%s; no case is left",
                     (const char *)sweep->info.warnings->pdata[sweep->info.warnings->len - 1]);
}

/* A GPU that a native backend has too is PyTorch's only where the user says so. */
static const char **list_present(const KsSweep *sweep, const char *const *found)
{
    const char **present = g_new0(const char *, g_strv_length((char **)found) + 2),
               **next = present;
    gboolean has_torch = g_strv_contains(found, KS_TORCH_BACKEND), has_native = FALSE;
    for (; *found; found++) {
        if (g_str_equal(*found, KS_TORCH_BACKEND))
            continue;
        has_native |= !g_str_equal(*found, KS_HOST_BACKEND);
        *next++ = *found;
    }
    KsGpuSearch search = sweep->info.gpu_search;
    if (sweep->takes_torch ||
        (has_torch && (search == KS_SEARCH_ANY || (search == KS_SEARCH_ALL && !has_native))))
        *next = KS_TORCH_BACKEND;
    return present;
}

GPtrArray *ks_sweep_expand(const KsSweep *sweep, const char *const *present_backends,
                           GError **error)
{
    g_autoptr(GHashTable) options = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) by_id = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GPtrArray) cases = g_ptr_array_new_with_free_func((GDestroyNotify)ks_case_free);
    g_autoptr(KsCase) blank = ks_record_new(&ks_case_schema);
    g_autofree const char **present = list_present(sweep, present_backends);
    Expansion expansion = {
        .sweep = sweep,
        .platform = {sweep->registry, present, options, sweep->info.warnings},
        .cases = cases,
        .by_id = by_id,
        .names = names,
        .blank = *blank,
    };
    if (!check_entries(&expansion, error) || !expand_entries(&expansion, error))
        return NULL;
    g_hash_table_foreach(names, intern_name, NULL);
    return g_steal_pointer(&cases);
}
