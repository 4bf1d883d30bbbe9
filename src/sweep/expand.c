/* Turns each grid into cases. */
#include "model/fault.h"
#include "sweep/point.h"
#include "sweep/unused_options.h"

#define LARGE_GRID 10000 /* cases */

typedef struct {
    const KsSweep *sweep;
    const KsEntry *entry;
    KsPlatform platform;
    GPtrArray *cases;
    GHashTable *by_id;
    GHashTable *names;   /* a GString for each case that rows of several names gave */
    int64_t entry_count; /* of the cases that the entry's rules let through, equal ones too */
    int64_t excluded_count;
    KsCase blank;
} Expansion;

static gboolean any_matches(const GPtrArray *rules, const KsCase *spec, const KsPoint *point)
{
    for (guint i = 0; i < rules->len; i++)
        if (ks_rule_matches(rules->pdata[i], spec, point->shorthands))
            return TRUE;
    return FALSE;
}

static gboolean refuse_point(const KsPoint *point, const KsCase *spec, GError **error)
{
    gboolean is_product = ks_grid_count(point->grid) > point->grid->repeats;
    return ks_refuse_at(error, point->grid->location, "%s %s: %s%s", spec->op, spec->problem,
                        point->why.text, is_product ? "; `exclude` can leave such cases out" : "");
}

static gboolean is_among(const char *name, const char *names)
{
    size_t length = strlen(name), joint = strlen(KS_NAME_SEPARATOR);
    for (const char *at = names; (at = strstr(at, name)); at++)
        if ((at == names ||
             (at - names >= (ptrdiff_t)joint && !strncmp(at - joint, KS_NAME_SEPARATOR, joint))) &&
            (!at[length] || !strncmp(at + length, KS_NAME_SEPARATOR, joint)))
            return TRUE;
    return FALSE;
}

static void add_name(Expansion *expansion, KsCase *first, const KsGrid *grid)
{
    if (!*grid->name || grid->name == first->name)
        return;
    GString *names = g_hash_table_lookup(expansion->names, first);
    if (!names)
        g_hash_table_insert(expansion->names, first, names = g_string_new(first->name));
    if (is_among(grid->name, names->str))
        return;
    if (names->len + strlen(KS_NAME_SEPARATOR) + strlen(grid->name) <= KS_MAX_TEXT_BYTES)
        g_string_append_printf(names, "%s%s", names->len ? KS_NAME_SEPARATOR : "", grid->name);
    else
        ks_warn_at(expansion->sweep->warnings, (KsLocation){grid->location.file},
                   "%s %s has more than %d bytes of names, and keeps only the first", first->op,
                   first->problem, KS_MAX_TEXT_BYTES);
}

static gboolean take_names(void *spec, void *names, void *unused)
{
    ((KsCase *)spec)->name = ks_intern(((GString *)names)->str);
    g_string_free(names, TRUE);
    return TRUE;
}

static gboolean add_case(Expansion *expansion, const KsPoint *point, const KsCase *draft,
                         GError **error)
{
    g_autoptr(KsCase) spec = g_memdup2(draft, sizeof *draft);
    ks_problem_fill_case(&point->problem, spec);
    if (any_matches(expansion->entry->exclude, spec, point) ||
        any_matches(expansion->sweep->exclude, spec, point)) {
        expansion->excluded_count++;
        return TRUE;
    }
    if (!point->exists)
        return refuse_point(point, spec, error);
    expansion->entry_count++;
    KsCase *first = g_hash_table_lookup(expansion->by_id, spec->case_id);
    if (first) {
        add_name(expansion, first, point->grid);
    } else {
        g_hash_table_insert(expansion->by_id, (void *)spec->case_id, spec);
        g_ptr_array_add(expansion->cases, g_steal_pointer(&spec));
    }
    return TRUE;
}

static gboolean add_variant(Expansion *expansion, const KsPoint *point, const KsVariant *variant,
                            GError **error)
{
    const GArray *axes = variant->axes;
    KsCursor cursors[KS_MAX_PARAMS + 1] = {0};
    KsCase draft = point->spec;
    draft.backend = variant->impl->backend;
    draft.impl = variant->impl->name;
    draft.id_options = "";
    int turning;
    do {
        ks_case_apply_variant(&draft, axes, cursors);
        for (draft.repeat = 0; draft.repeat < point->grid->repeats; draft.repeat++)
            if (!add_case(expansion, point, &draft, error))
                return FALSE;
        for (turning = (int)axes->len - 1; turning >= 0; turning--)
            if (ks_series_next(&g_array_index(axes, KsAxis, turning).series, &cursors[turning]))
                break;
    } while (turning >= 0);
    return TRUE;
}

static gboolean add_point(Expansion *expansion, const KsPoint *point, const GArray *variants,
                          GError **error)
{
    for (guint i = 0; i < variants->len; i++)
        if (!add_variant(expansion, point, &g_array_index(variants, KsVariant, i), error))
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
    ks_point_next(point); /* back to the first */
    return point->exists || add_point(expansion, point, variants, error);
}

static gboolean expand_grid(const KsGrid *grid, const KsLayer *row, const GArray *variants,
                            void *context, GError **error)
{
    Expansion *expansion = context;
    g_autofree KsCursor *cursors = g_new0(KsCursor, grid->common->len);
    KsPoint point = {grid, cursors, expansion->blank};
    point.spec.sweep = grid->sweep;
    point.spec.name = grid->name;
    if (ks_grid_count(grid) > LARGE_GRID && !try_last_point(expansion, &point, variants, error))
        return FALSE;
    do {
        ks_point_describe(&point);
        if (!add_point(expansion, &point, variants, error))
            return FALSE;
    } while (variants->len > 0 && ks_point_next(&point));
    return TRUE;
}

static gboolean expand_entries(Expansion *expansion, GError **error)
{
    const KsSweep *sweep = expansion->sweep;
    for (guint i = 0; i < sweep->entries->len; i++) {
        const KsEntry *entry = expansion->entry = sweep->entries->pdata[i];
        expansion->entry_count = expansion->excluded_count = 0;
        if (!ks_entry_each_grid(sweep, entry, &expansion->platform, expand_grid, expansion, error))
            return FALSE;
        if (expansion->entry_count == 0 && expansion->excluded_count > 0)
            ks_warn_at(sweep->warnings, entry->layer.location,
                       "`exclude` leaves out this whole entry");
    }
    /* Whatever loses an entry has given a warning. */
    return expansion->cases->len > 0 ||
           ks_refuse(error, "%s; no case is left",
                     (const char *)sweep->warnings->pdata[sweep->warnings->len - 1]);
}

/* A GPU that a native backend has too is PyTorch's only for the entries that say so. */
static const char **list_present(const KsSweep *sweep, const char *const *found)
{
    const char **present = g_new0(const char *, g_strv_length((char **)found) + 1),
               **next = present;
    gboolean has_native = FALSE;
    for (const char *const *name = found; *name; name++)
        has_native |= !g_str_equal(*name, KS_HOST_BACKEND) && !g_str_equal(*name, KS_TORCH_BACKEND);
    for (; *found; found++)
        if (!ks_module_is_on_request(ks_registry_backend(sweep->registry, *found)->module) ||
            sweep->seek == KS_SEEK_ANY || (sweep->seek == KS_SEEK_ALL && !has_native))
            *next++ = *found;
    return present;
}

GPtrArray *ks_sweep_expand(const KsSweep *sweep, const char *const *present_backends,
                           GError **error)
{
    g_autoptr(GHashTable) options = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) by_id = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) cases = g_ptr_array_new_with_free_func((GDestroyNotify)ks_case_free);
    g_autoptr(KsCase) blank = ks_case_new();
    g_autofree const char **present = list_present(sweep, present_backends);
    Expansion expansion = {
        .sweep = sweep,
        .platform = {sweep->registry, present, options, sweep->warnings},
        .cases = cases,
        .by_id = by_id,
        .names = names,
        .blank = *blank,
    };
    gboolean expanded =
        ks_survey(sweep, &expansion.platform, error) && expand_entries(&expansion, error);
    g_hash_table_foreach_remove(names, take_names, NULL);
    return expanded ? g_steal_pointer(&cases) : NULL;
}
