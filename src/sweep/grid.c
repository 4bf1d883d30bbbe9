#include "sweep/grid.h"

void ks_axis_free(KsAxis *axis)
{
    ks_series_clear(&axis->series);
    g_free(axis);
}

static gboolean names_an_impl(const KsSeries *names, const KsRegistry *registry, const ks_op *op)
{
    KS_FOR_EACH (const KsImplEntry, impl, registry->impls)
        if (g_str_equal(impl->op, op->name) && ks_series_has_text(names, impl->name))
            return TRUE;
    return ks_series_has_text(names, KS_ALL_IMPLS);
}

GPtrArray *ks_axes_new(const KsLayer *layer, KsLevel level, const KsRegistry *registry,
                       const ks_op *op, GError **error)
{
    g_autoptr(GPtrArray) axes = g_ptr_array_new_full(layer->count, (GDestroyNotify)ks_axis_free);
    for (int i = 0; i < layer->count; i++) {
        KsAxis axis = {.item = layer->items[i], .level = level};
        if (!ks_key_find(op, axis.item.key, &axis.key) || axis.key.kind == KS_KEY_STRUCTURE)
            continue;
        if (axis.key.kind != KS_KEY_OPTION &&
            !ks_series_parse(&axis.series, &axis.key.syntax, &axis.item.value, error))
            return NULL;
        if (axis.key.kind == KS_KEY_IMPL && !names_an_impl(&axis.series, registry, op))
            ks_series_clear(&axis.series);
        else
            g_ptr_array_add(axes, g_memdup2(&axis, sizeof axis));
    }
    return g_steal_pointer(&axes);
}

int64_t ks_axes_count(const GPtrArray *axes)
{
    int64_t count = 1;
    KS_FOR_EACH (const KsAxis, axis, axes)
        count = ks_times(count, axis->series.count);
    return count;
}

gboolean ks_axes_next(const GPtrArray *axes, KsCursor *cursors)
{
    for (int i = (int)axes->len - 1; i >= 0; i--)
        if (ks_series_next(&((const KsAxis *)axes->pdata[i])->series, &cursors[i]))
            return TRUE;
    return FALSE;
}

/* Called from the lowest level up. Within a level, a parameter beats a shorthand. */
static void assign_params(KsGrid *grid, const KsAxis *axis)
{
    const ks_param *params = grid->op->params;
    if (axis->key.kind == KS_KEY_PARAM)
        grid->owners[axis->key.index] = axis;
    for (int i = 0; axis->key.kind == KS_KEY_SHORTHAND && params[i].name; i++) {
        const KsAxis *owner = grid->owners[i];
        if (g_strv_contains(axis->key.shorthand->targets, params[i].name) &&
            (!owner || owner->level < axis->level))
            grid->owners[i] = axis;
    }
}

/* Whether a word of a workload's regime would keep the user's word from running. */
static gboolean would_hinder(const KsAxis *regime, const KsAxis *given)
{
    if (regime->key.kind == KS_KEY_BACKEND && given->key.kind == KS_KEY_IMPL)
        return !ks_series_has_text(&given->series, KS_ALL_IMPLS) &&
               !ks_series_has_text(&given->series, KS_TORCH_BACKEND);
    return g_str_equal(regime->item.key, "timer") && g_str_equal(given->item.key, "residency") &&
           given->series.count > ks_series_has_text(&given->series, "resident");
}

static gboolean is_in_effect(const KsGrid *grid, const KsAxis *axis, GPtrArray *const levels[])
{
    if (axis->key.kind <= KS_KEY_SHORTHAND) {
        for (int i = 0; grid->op->params[i].name; i++)
            if (grid->owners[i] == axis)
                return TRUE;
        return FALSE;
    }
    for (KsLevel level = axis->level + 1; level < KS_LEVEL_COUNT; level++)
        KS_FOR_EACH (const KsAxis, higher, levels[level])
            if (higher->item.key == axis->item.key ||
                (axis->level == KS_LEVEL_REGIME && would_hinder(axis, higher)))
                return FALSE;
    return TRUE;
}

/* Two repeats are the first two of three, so only the largest of a list counts. */
static int64_t largest(const KsSeries *series)
{
    int64_t most = 0;
    for (int i = 0; i < series->range_count; i++) {
        KsValue last = ks_series_at(series, (KsCursor){i, series->ranges[i].count - 1});
        most = MAX(most, last.integer);
    }
    return most;
}

static void add_axis(KsGrid *grid, const KsAxis *axis)
{
    KsKeyKind kind = axis->key.kind;
    if (kind == KS_KEY_BACKEND)
        grid->backend = axis;
    else if (kind == KS_KEY_IMPL)
        grid->impl = axis;
    else if (kind == KS_KEY_REPEATS)
        grid->repeats = largest(&axis->series);
    else if (kind == KS_KEY_OPTION ||
             (kind == KS_KEY_SETTING && axis->key.field->offset == offsetof(KsCase, threads)))
        g_ptr_array_add(grid->per_impl, (void *)axis);
    else
        g_ptr_array_add(grid->common, (void *)axis);
}

static gboolean refuse_missing(const KsGrid *grid, const char *name, GError **error)
{
    g_autoptr(GString) hints = g_string_new(NULL);
    for (const ks_shorthand *shorthand = grid->op->shorthands; shorthand->name; shorthand++)
        if (g_strv_contains(shorthand->targets, name))
            g_string_append_printf(hints, ", or for \"%s\"", shorthand->name);
    return ks_refuse_at(error, grid->row->location, "%s needs a value for \"%s\"%s", grid->op->name,
                        name, hints->str);
}

gboolean ks_grid_merge(KsGrid *grid, GPtrArray *const levels[KS_LEVEL_COUNT], GError **error)
{
    memset(grid->owners, 0, sizeof grid->owners);
    grid->backend = grid->overridden_backend = grid->impl = NULL;
    grid->repeats = 1;
    g_ptr_array_set_size(grid->common, 0);
    g_ptr_array_set_size(grid->per_impl, 0);

    for (KsLevel level = 0; level < KS_LEVEL_COUNT; level++)
        KS_FOR_EACH (const KsAxis, axis, levels[level])
            assign_params(grid, axis);
    for (KsLevel level = 0; level < KS_LEVEL_COUNT; level++) {
        KS_FOR_EACH (const KsAxis, axis, levels[level]) {
            if (is_in_effect(grid, axis, levels))
                add_axis(grid, axis);
            else if (axis->key.kind == KS_KEY_BACKEND && level != KS_LEVEL_REGIME)
                grid->overridden_backend = axis;
        }
    }
    for (int i = 0; grid->op->params[i].name; i++)
        if (grid->op->params[i].required && !grid->owners[i])
            return refuse_missing(grid, grid->op->params[i].name, error);
    return TRUE;
}
