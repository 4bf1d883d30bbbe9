/* Says which problems each row of a shapes file stands for, whether or not they are run. */
#include "sweep/entry.h"
#include "sweep/point.h"

typedef struct {
    GPtrArray *rows;
    GHashTable *seen; /* several entries may read one file */
} Workloads;

static void add_once(Workloads *workloads, const KsWorkloadRow *row)
{
    if (g_hash_table_add(workloads->seen,
                         g_strdup_printf("%s %d %d %s %s", row->file, (int)row->line,
                                         (int)row->part, row->problem_id, row->choices)))
        g_ptr_array_add(workloads->rows, g_memdup2(row, sizeof *row));
}

/* The row's keys that say how its problem is run, as NAME=VALUE words. */
static const char *list_choices(const KsGrid *grid, const KsLayer *row)
{
    g_autoptr(GString) words = g_string_new(NULL);
    for (const KsKeyValue *item = row->items; item < row->items + row->count; item++) {
        KsKey key;
        if (!ks_key_find(grid->op, item->key, &key))
            continue;
        if (key.kind == KS_KEY_SETTING ? ks_role_is_choice(key.field->role)
                                       : key.kind >= KS_KEY_BACKEND && key.kind <= KS_KEY_OPTION)
            ks_words_append(words, item->key, item->value.text);
    }
    return ks_intern(words->str);
}

/* Adds the axes that make the problem, of the row or of the other layers. Returns their points. */
static int64_t add_problem_axes(GPtrArray *axes, const KsGrid *grid, gboolean of_row)
{
    int64_t count = 1;
    for (guint i = 0; i < grid->common->len; i++) {
        KsAxis *axis = grid->common->pdata[i];
        if (axis->key.kind <= KS_KEY_DTYPE && (axis->level == KS_LEVEL_ROW) == of_row) {
            g_ptr_array_add(axes, axis);
            count *= axis->series.count;
        }
    }
    return count;
}

static gboolean add_grid(const KsGrid *grid, const KsLayer *layer, const GArray *variants,
                         void *workloads, GError **error)
{
    if (!grid->table)
        return TRUE;
    g_autoptr(GPtrArray) axes = g_ptr_array_new();
    add_problem_axes(axes, grid, FALSE);
    int64_t part_count = add_problem_axes(axes, grid, TRUE); /* last, so they turn fastest */
    KsGrid problems = *grid;
    problems.common = axes;

    KsWorkloadRow row = ks_shapes_file_weigh(grid->table, grid->row_index);
    row.name = grid->name;
    row.choices = list_choices(grid, layer);
    row.traced_s /= (double)part_count;
    row.share /= (double)part_count;
    g_autoptr(KsCase) spec = ks_case_new();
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
    } while (ks_point_next(&point));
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
    for (guint i = 0; i < sweep->entries->len; i++)
        ks_entry_each_grid(sweep, sweep->entries->pdata[i], NULL, add_grid, &workloads, NULL);
    g_autoptr(GList) tables = g_hash_table_get_values(sweep->files.tables);
    for (const GList *each = tables; each; each = each->next) {
        const GArray *unrun = ((const KsShapesFile *)each->data)->unrun;
        for (guint i = 0; i < unrun->len; i++)
            add_once(&workloads, &g_array_index(unrun, KsWorkloadRow, i));
    }
    g_ptr_array_sort(workloads.rows, compare_lines);
    return workloads.rows;
}
