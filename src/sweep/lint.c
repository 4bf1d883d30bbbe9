/* Warnings for what is valid, but may well not be what was meant. */
#include "sweep/entry.h"

/* Frameworks write a filter's height and width as [1, 7]. Outside a row that is the usual way to
 * ask for two squares, unless the values are equal. */
static void lint_pair(const KsGrid *grid, const KsAxis *axis, GPtrArray *warnings)
{
    const KsSeries *series = &axis->series;
    if (series->range_count < 2 || series->count > series->range_count)
        return;
    if (axis->level != KS_LEVEL_ROW &&
        !ks_value_equal(series->ranges[0].first, series->ranges[1].first))
        return;
    g_autoptr(GPtrArray) extents = ks_key_extents(grid->op, &axis->key);
    if (series->count > extents->len)
        return;
    ks_warn_at(
        warnings, axis->item.location,
        "the list under %s makes a case of each value; for one case with these extents, set %s",
        axis->item.key, ks_join_names(extents, " and "));
}

static gboolean may_include(const KsSeries *backends, const char *name)
{
    if (ks_is_any_gpu(name))
        return backends->count > ks_series_has_text(backends, KS_HOST_BACKEND);
    return ks_series_has_text(backends, name) ||
           (ks_series_has_text(backends, KS_ANY_GPU) && !ks_same_text(name, KS_HOST_BACKEND));
}

static void lint_backend(const KsGrid *grid, GPtrArray *warnings)
{
    const KsAxis *pinned = grid->overridden_backend, *given = grid->backend;
    for (int i = 0;
         pinned && given->level == KS_LEVEL_COMMAND_LINE && i < given->series.range_count; i++) {
        const char *name = given->series.ranges[i].first.text;
        if (!may_include(&pinned->series, name))
            ks_warn_at(warnings, pinned->item.location,
                       "backend=%s also moves what this line gives to %s; to run only what the "
                       "file has for %s, write --only backend=%s instead",
                       name, pinned->series.ranges[0].first.text, name, name);
    }
}

void ks_grid_lint(const KsGrid *grid, GPtrArray *warnings)
{
    gboolean may_be_column_major = grid->file && grid->file->follows_blas;
    KS_FOR_EACH (const KsAxis, axis, grid->common) {
        if (axis->key.kind == KS_KEY_SETTING && axis->key.field->role == KS_ROLE_LIMIT &&
            axis->series.count > 1)
            ks_warn_at(warnings, axis->item.location,
                       "%s does not tell cases apart, so only its largest value is used",
                       axis->item.key);
        may_be_column_major &= axis->key.kind != KS_KEY_COLUMN_MAJOR;
        lint_pair(grid, axis, warnings);
    }
    if (may_be_column_major && ks_key_find(grid->op, "column_major", &(KsKey){0}))
        ks_warn_at(warnings, grid->file->location,
                   "these look like the arguments of BLAS, but are read as row-major; add "
                   "column_major=true if they follow BLAS, and column_major=false if not");
    lint_backend(grid, warnings);
}
