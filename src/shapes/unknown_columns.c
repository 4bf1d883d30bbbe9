#include "shapes/unknown_columns.h"

#include "keys/key.h"
#include "model/scalar.h"

#define CELL_END '\x1f'
#define MAX_EXAMPLES 16

typedef struct {
    int position;
    const char *title;
    gboolean is_type;                /* a second word for dtype */
    const ks_param *other_ops_param; /* another op's parameter of this name, or NULL */
    GPtrArray *examples;             /* its first distinct cells */
    gboolean tells_apart;
} Column;

struct KsUnknownColumns {
    const KsHeader *header;
    const GPtrArray *ops;
    GArray *columns;
    int type_position;
    GHashTable *first_rows; /* by the cells that give a case: the others of the first such row */
    gboolean lacks_transposition; /* which the ops have */
    int row_count, collapsed_count;
};

static gboolean computes(const ks_op *op)
{
    return op->tier > 0 && !op->collective;
}

/* Another op's sizes, such as `hidden`, only remark on where a shape comes from. Its flags,
 * choices, batch and groups would change the work. */
static const ks_param *find_in_other_ops(const KsRegistry *registry, const char *title)
{
    const char *synonym = ks_title_synonym(title);
    KS_FOR_EACH (const ks_op, op, registry->ops)
        for (const ks_param *param = op->params; computes(op) && param->name; param++)
            if (ks_title_is(synonym ? synonym : title, param->name) && param->type != KS_STRING &&
                (param->type != KS_INT || ks_title_is(param->name, "batch groups")))
                return param;
    return NULL;
}

KsUnknownColumns *ks_unknown_columns_new(const KsHeader *header, const KsRegistry *registry,
                                         const GPtrArray *ops)
{
    const KsKnownTitles *known = &header->known;
    KsUnknownColumns *unknown =
        KS_NEW(KsUnknownColumns, header, ops, g_array_new(FALSE, FALSE, sizeof(Column)),
               .type_position = ks_header_position(header, "dtype"),
               .first_rows = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free));
    unknown->lacks_transposition = ks_names_have(known->problem_keys, "trans_a") &&
                                   ks_header_position(header, "trans_a") < 0 &&
                                   ks_header_position(header, "trans_b") < 0;
    for (int i = 0; i < header->titles->width; i++) {
        const char *title = header->titles->cells[i], *synonym = ks_title_synonym(title);
        if (header->keys[i] || !*title || ks_title_rename(known, title) ||
            (ks_title_workload_column(known, title) >= 0 && !ks_title_is(title, "count")))
            continue;
        Column column = {i, title, .is_type = g_strcmp0(synonym, "dtype") == 0,
                         .examples = g_ptr_array_new()};
        if (computes(ops->pdata[0]) && (!synonym || ks_header_position(header, synonym) < 0))
            column.other_ops_param = find_in_other_ops(registry, title);
        g_array_append_val(unknown->columns, column);
    }
    return unknown;
}

void ks_unknown_columns_free(KsUnknownColumns *unknown)
{
    KS_FOR_EACH_STRUCT (const Column, column, unknown->columns)
        g_ptr_array_unref(column->examples);
    g_array_unref(unknown->columns);
    g_hash_table_unref(unknown->first_rows);
    g_free(unknown);
}

/* The types that ksweep lacks, such as int4, have a digit too. */
static gboolean is_other_type(const char *cell, const char *type)
{
    ks_dtype first, second;
    if (!ks_dtype_parse(cell, &first, NULL))
        return strpbrk(cell, G_CSET_DIGITS) && !ks_same_text(cell, type);
    return !ks_dtype_parse(type, &second, NULL) || first != second;
}

static gboolean check_cell(const KsUnknownColumns *unknown, const Column *column, const KsCsv *row,
                           GError **error)
{
    const char *cell = ks_csv_cell(row, column->position);
    const char *type = ks_csv_cell(row, unknown->type_position);
    if (column->is_type && is_other_type(cell, type))
        return ks_refuse_at(
            error, row->location,
            "\"%s\" is %s, but \"%s\" is \"%s\", and a case's inputs have one type; "
            "to go by the latter, add 'columns.%s=" KS_IGNORE "'",
            column->title, cell, unknown->header->titles->cells[unknown->type_position], type,
            column->title);
    if (unknown->lacks_transposition &&
        g_strv_contains((const char *[]){"NT", "TN", "TT", NULL}, cell))
        return ks_refuse_at(error, row->location,
                            "\"%s\" = %s looks like two transpositions; give trans_a and trans_b a "
                            "column each, or add 'columns.%s=" KS_IGNORE "'",
                            column->title, cell, column->title);
    ks_value value;
    if (!column->other_ops_param || !ks_scalar_parse(column->other_ops_param, cell, &value, NULL) ||
        ks_is_fallback(column->other_ops_param, value))
        return TRUE;
    return ks_refuse_at(
        error, row->location,
        "%s has no %s, so without \"%s\" = %s it would time another problem; if the "
        "column is unrelated, add 'columns.%s=" KS_IGNORE "'",
        ks_op_names(unknown->ops), column->other_ops_param->name, column->title, cell,
        column->title);
}

static void count_collapse(KsUnknownColumns *unknown, const KsCsv *row)
{
    g_autoptr(GString) given = g_string_new(NULL), others = g_string_new(NULL);
    const char *const *keys = unknown->header->keys;
    for (int i = 0; i < row->width; i++)
        if (keys[i] && !g_str_equal(keys[i], "name") && *row->cells[i])
            g_string_append_printf(given, "%d=%s%c", i, row->cells[i], CELL_END);
    Column *columns = (Column *)unknown->columns->data;
    guint count = 0;
    for (; count < unknown->columns->len && columns[count].position < row->width; count++)
        g_string_append_c(g_string_append(others, row->cells[columns[count].position]), CELL_END);

    const char *first = g_hash_table_lookup(unknown->first_rows, given->str);
    if (!first) {
        g_hash_table_insert(unknown->first_rows, g_strdup(given->str), g_strdup(others->str));
        return;
    }
    gboolean differs = FALSE;
    for (guint i = 0; i < count || (*first && i < unknown->columns->len); i++) {
        const char *cell = ks_csv_cell(row, columns[i].position);
        size_t length = strcspn(first, (const char[]){CELL_END, '\0'});
        if (strlen(cell) != length || strncmp(cell, first, length) != 0)
            differs = columns[i].tells_apart = TRUE;
        first += length + (first[length] != '\0');
    }
    unknown->collapsed_count += differs;
}

gboolean ks_unknown_columns_take_row(KsUnknownColumns *unknown, const KsCsv *row, GError **error)
{
    KS_FOR_EACH_STRUCT (Column, column, unknown->columns) {
        if (column->position >= row->width)
            break;
        if (!*row->cells[column->position])
            continue;
        if (column->examples->len < MAX_EXAMPLES)
            ks_names_add(column->examples, ks_intern(row->cells[column->position]));
        if (!check_cell(unknown, column, row, error))
            return FALSE;
    }
    unknown->row_count++;
    if (unknown->columns->len > 0)
        count_collapse(unknown, row);
    return TRUE;
}

/* Whether a column gives the key, or a shorthand for it, or all that it is shorthand for. */
static gboolean is_given(const KsUnknownColumns *unknown, const char *name)
{
    const KsHeader *header = unknown->header;
    KsKey key;
    for (int i = 0; i < header->titles->width; i++)
        if (header->keys[i] && ks_key_find_any(unknown->ops, header->keys[i], &key) &&
            (g_str_equal(header->keys[i], name) ||
             (key.kind == KS_KEY_SHORTHAND && g_strv_contains(key.shorthand->targets, name))))
            return TRUE;
    gboolean given = ks_key_find_any(unknown->ops, name, &key) && key.kind == KS_KEY_SHORTHAND;
    for (int i = 0; given && key.shorthand->targets[i]; i++)
        given = ks_header_position(header, key.shorthand->targets[i]) >= 0;
    return given;
}

/* Whether most of the column's cells are values of the key, and not all of those its default. */
static gboolean may_give(const Column *column, const KsKey *key)
{
    const ks_param *param = &key->syntax.param;
    g_auto(KsSeries) values = {0};
    KS_FOR_EACH (const char, cell, column->examples) {
        gboolean is_several =
            g_regex_match_simple(/* extents, or groups of digits */
                                 "^([([][0-9, ]+[])]|[0-9]+( ?[x×] ?[0-9]+|[, ][0-9]{3})+)$", cell,
                                 0, 0);
        ks_series_add(&values, &key->syntax, is_several ? "2" : cell, NULL);
    }
    KsValue fallback = key->kind == KS_KEY_DTYPE ? ks_schema_find(&ks_case_schema, "dtype")->initial
                                                 : ks_value_from_param(param, param->fallback);
    return 2 * (guint)values.range_count > column->examples->len &&
           (param->required || values.count > ks_series_has(&values, fallback));
}

/* `absent` ends with NULL. */
static gboolean check_column(const KsUnknownColumns *unknown, const Column *column,
                             const char *const *absent, GError **error)
{
    KsLocation location = unknown->header->titles->location;
    const char *title = column->title, *meant = ks_title_misspells(title, absent);
    if (meant)
        return ks_refuse_at(error, location,
                            "column \"%s\" is unknown; did you mean \"%s\"? Then add "
                            "'columns.%s=%s', or else 'columns.%s=" KS_IGNORE "'",
                            title, meant, title, meant, title);
    g_autoptr(GPtrArray) suited = g_ptr_array_new();
    for (KsKey key; *absent && !ks_title_is_remark(title); absent++)
        if (ks_key_find_any(unknown->ops, *absent, &key) && key.kind != KS_KEY_SHORTHAND &&
            key.syntax.param.type != KS_STRING && may_give(column, &key))
            ks_names_add(suited, *absent);
    return suited->len == 0 ||
           ks_refuse_at(error, location,
                        "column \"%s\" is unknown, and its values may be those of %s; add "
                        "'columns.%s=KEY' to say which, or else 'columns.%s=" KS_IGNORE "'",
                        title, ks_join_names(suited, " or "), title, title);
}

gboolean ks_unknown_columns_finish(const KsUnknownColumns *unknown, GPtrArray *warnings,
                                   GError **error)
{
    const GPtrArray *keys = unknown->header->known.problem_keys;
    g_autofree const char **absent = g_new0(const char *, keys->len + 1);
    for (guint i = 0, count = 0; i < keys->len; i++)
        if (!is_given(unknown, keys->pdata[i]))
            absent[count++] = keys->pdata[i];
    g_autoptr(GPtrArray) ignored = g_ptr_array_new(), telling = g_ptr_array_new();
    KS_FOR_EACH_STRUCT (const Column, column, unknown->columns) {
        if (column->examples->len > 0 && !check_column(unknown, column, absent, error))
            return FALSE;
        if (column->examples->len > 0 && !column->is_type)
            ks_set_add(ignored, ks_intern_printf("\"%s\"", column->title));
        if (column->tells_apart)
            ks_set_add(telling, ks_intern_printf("\"%s\"", column->title));
    }
    KsLocation location = unknown->header->titles->location;
    if (ignored->len > 0)
        ks_warn_at(warnings, location, "ignoring column%s %s", ignored->len > 1 ? "s" : "",
                   ks_join_names(ignored, ", "));
    if (telling->len > 0)
        ks_warn_at(warnings, location,
                   "%d of %d rows repeat an earlier case, as they differ from it only in the "
                   "ignored column%s %s; columns.THEIRS=OURS gives a column a key",
                   unknown->collapsed_count, unknown->row_count, telling->len > 1 ? "s" : "",
                   ks_join_names(telling, ", "));
    return TRUE;
}
