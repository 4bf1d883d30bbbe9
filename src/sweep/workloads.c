/* Says which problems each row of a shapes file stands for, whether or not they are run. */
#include "sweep/entry.h"
#include "sweep/point.h"

typedef struct {
    GPtrArray *rows;
    GHashTable *seen; /* several entries may read one file */
} Workloads;

static KsWorkloadRow begin_row(const KsShapesFile *file, const KsShapesRow *row)
{
    KsWorkloadRow begun = *row->stated;
    begun.file = file->location.file;
    begun.hash = file->hash;
    begun.line = row->line;
    return begun;
}

static void add_once(Workloads *workloads, const KsWorkloadRow *row)
{
    if (g_hash_table_add(workloads->seen,
                         g_strdup_printf("%s %d %d %s %s", row->file, (int)row->line,
                                         (int)row->part, row->problem_id, row->choices)))
        g_ptr_array_add(workloads->rows, g_memdup2(row, sizeof *row));
}

/* The row's keys that say how its problem is run, and the settings of its regime that hold, as
 * NAME=VALUE words. */
static const char *list_choices(const KsGrid *grid)
{
    const KsLayer *row = grid->row;
    g_autoptr(GString) words = g_string_new(NULL);
    for (const KsKeyValue *item = row->items; item < row->items + row->count; item++) {
        KsKey key;
        if (!ks_key_find(grid->op, item->key, &key))
            continue;
        if (key.kind == KS_KEY_SETTING ? ks_role_is_choice(key.field->role)
                                       : key.kind >= KS_KEY_BACKEND && key.kind <= KS_KEY_OPTION)
            ks_words_append(words, item->key, item->value.text);
    }
    KS_FOR_EACH (const KsAxis, axis, grid->common)
        if (axis->level == KS_LEVEL_REGIME && axis->key.kind == KS_KEY_SETTING &&
            ks_role_is_choice(axis->key.field->role))
            ks_words_append(words, axis->item.key, axis->item.value.text);
    return ks_intern(words->str);
}

/* Those of the row, or those of the other layers. */
static GPtrArray *problem_axes(const KsGrid *grid, gboolean of_row)
{
    GPtrArray *axes = g_ptr_array_new();
    KS_FOR_EACH (KsAxis, axis, grid->common)
        if (axis->key.kind <= KS_KEY_DTYPE && (axis->level == KS_LEVEL_ROW) == of_row)
            g_ptr_array_add(axes, axis);
    return axes;
}

static gboolean add_grid(const KsGrid *grid, const GArray *variants, void *workloads,
                         GError **error)
{
    if (!grid->file)
        return TRUE;
    g_autoptr(GPtrArray) axes = problem_axes(grid, FALSE), parts = problem_axes(grid, TRUE);
    g_ptr_array_extend(axes, parts, NULL, NULL); /* last, so they turn fastest */
    int64_t part_count = ks_axes_count(parts);
    KsGrid problems = *grid;
    problems.common = axes;

    KsWorkloadRow row = begin_row(grid->file, grid->file_row);
    row.name = grid->name;
    row.choices = list_choices(grid);
    row.traced_s /= (double)part_count;
    row.share /= (double)part_count;
    g_autoptr(KsCase) spec = ks_record_new(&ks_case_schema);
    spec->id_options = "";
    g_autofree KsCursor *cursors = g_new0(KsCursor, axes->len);
    KsPoint point = {&problems, cursors, *spec};
    do {
        ks_point_describe(&point);
        ks_problem_fill_case(&point.problem, spec);
        row.op = spec->op;
        row.dtype = spec->dtype;
        row.problem = spec->problem;
        row.problem_id = spec->problem_id;
        add_once(workloads, &row);
        row.part = (row.part + 1) % part_count;
    } while (ks_axes_next(axes, cursors));
    return TRUE;
}

static int compare_lines(const void *a, const void *b)
{
    const KsWorkloadRow *x = *(void *const *)a, *y = *(void *const *)b;
    return x->file == y->file ? (int)(x->line - y->line) : strcmp(x->file, y->file);
}

GPtrArray *ks_sweep_workloads(const KsSweep *sweep)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Workloads workloads = {g_ptr_array_new_with_free_func(g_free), seen};
    KS_FOR_EACH (const KsEntry, entry, sweep->entries)
        ks_entry_each_grid(sweep, entry, NULL, add_grid, &workloads, NULL);
    g_autoptr(GList) files = g_hash_table_get_values(sweep->parsed);
    for (const GList *each = files; each; each = each->next) {
        const KsShapesFile *file = each->data;
        KS_FOR_EACH_STRUCT (const KsShapesRow, other, file->others) {
            KsWorkloadRow row = begin_row(file, other);
            add_once(&workloads, &row);
        }
    }
    g_ptr_array_sort(workloads.rows, compare_lines);
    return workloads.rows;
}
