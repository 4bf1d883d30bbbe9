#include "shapes/unknown_columns.h"

#include "keys/key.h"
#include "model/scalar.h"

#define CELL_END '\x1f'

typedef struct {
    int position;
    const char *title;
    gboolean is_type;        /* a second word for dtype */
    const ks_param *foreign; /* another op's parameter of this name, or NULL */
    gboolean is_filled, tells_apart;
} Column;

struct KsUnknownColumns {
    const KsCsvHeader *header;
    const KsKnownTitles *known;
    const GPtrArray *ops;
    GArray *columns;
    int type_position, name_position;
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
static const ks_param *find_foreign(const KsRegistry *registry, const char *title)
{
    const GPtrArray *ops = ks_registry_ops(registry);
    const char *synonym = ks_title_synonym(title);
    for (guint i = 0; i < ops->len; i++) {
        const ks_op *op = ops->pdata[i];
        for (const ks_param *param = op->params; computes(op) && param->name; param++)
            if (ks_title_is(synonym ? synonym : title, param->name) &&
                (param->type != KS_INT || ks_title_is(param->name, "batch groups")))
                return param;
    }
    return NULL;
}

KsUnknownColumns *ks_unknown_columns_new(const KsCsvHeader *header, const KsKnownTitles *known,
                                         const KsRegistry *registry, const GPtrArray *ops)
{
    KsUnknownColumns *ignored = g_new(KsUnknownColumns, 1);
    *ignored = (KsUnknownColumns){header,
                                  known,
                                  ops,
                                  g_array_new(FALSE, FALSE, sizeof(Column)),
                                  ks_csv_header_position(header, "dtype"),
                                  ks_csv_header_position(header, "name"),
                                  g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    ignored->lacks_transposition = ks_names_have(known->problem_keys, "trans_a") &&
                                   ks_csv_header_position(header, "trans_a") < 0 &&
                                   ks_csv_header_position(header, "trans_b") < 0;
    for (int i = 0; i < (int)header->titles->len; i++) {
        const char *title = header->titles->pdata[i], *synonym = ks_title_synonym(title);
        if (header->keys->pdata[i] || !*title || ks_title_rename(known, title) ||
            (ks_title_weight(known, title) != KS_WEIGHT_NONE && !ks_title_is(title, "count")))
            continue;
        Column column = {i, title, .is_type = g_strcmp0(synonym, "dtype") == 0};
        if (computes(ops->pdata[0]) && (!synonym || ks_csv_header_position(header, synonym) < 0))
            column.foreign = find_foreign(registry, title);
        g_array_append_val(ignored->columns, column);
    }
    return ignored;
}

void ks_unknown_columns_free(KsUnknownColumns *ignored)
{
    g_array_unref(ignored->columns);
    g_hash_table_unref(ignored->first_rows);
    g_free(ignored);
}

/* The types that ksweep lacks, such as int4, have a digit too. */
static gboolean is_other_type(const char *cell, const char *type)
{
    ks_dtype first, second;
    if (!ks_dtype_parse(cell, &first, NULL))
        return strpbrk(cell, G_CSET_DIGITS) && !ks_same_text(cell, type);
    return !ks_dtype_parse(type, &second, NULL) || first != second;
}

static gboolean check_cell(const KsUnknownColumns *ignored, const Column *column,
                           const KsCsvRow *row, GError **error)
{
    const char *cell = ks_csv_cell(row, column->position);
    const char *type = ks_csv_cell(row, ignored->type_position);
    if (column->is_type && is_other_type(cell, type))
        return ks_refuse_at(
            error, row->location,
            "\"%s\" is %s, but \"%s\" is \"%s\", and a case's inputs have one type; "
            "to go by the latter, add 'columns.%s=" KS_IGNORE "'",
            column->title, cell,
            (const char *)ignored->header->titles->pdata[ignored->type_position], type,
            column->title);
    if (ignored->lacks_transposition &&
        g_strv_contains((const char *[]){"NT", "TN", "TT", NULL}, cell))
        return ks_refuse_at(error, row->location,
                            "\"%s\" = %s looks like two transpositions; give trans_a and trans_b a "
                            "column each, or add 'columns.%s=" KS_IGNORE "'",
                            column->title, cell, column->title);
    ks_value value;
    if (!column->foreign || !ks_scalar_parse(column->foreign, cell, &value, NULL) ||
        value.integer == column->foreign->fallback.integer)
        return TRUE;
    g_autofree char *names = ks_op_names(ignored->ops);
    return ks_refuse_at(
        error, row->location,
        "%s has no %s, so without \"%s\" = %s it would time another problem; if the "
        "column is unrelated, add 'columns.%s=" KS_IGNORE "'",
        names, column->foreign->name, column->title, cell, column->title);
}

static void count_collapse(KsUnknownColumns *ignored, const KsCsvRow *row)
{
    g_autoptr(GString) given = g_string_new(NULL), others = g_string_new(NULL);
    const GPtrArray *keys = ignored->header->keys;
    for (int i = 0; i < MIN(row->width, (int)keys->len); i++)
        if (keys->pdata[i] && i != ignored->name_position && *row->cells[i])
            g_string_append_printf(given, "%d=%s%c", i, row->cells[i], CELL_END);
    Column *columns = (Column *)ignored->columns->data;
    guint count = 0;
    for (; count < ignored->columns->len && columns[count].position < row->width; count++)
        g_string_append_c(g_string_append(others, row->cells[columns[count].position]), CELL_END);

    const char *first = g_hash_table_lookup(ignored->first_rows, given->str);
    if (!first) {
        g_hash_table_insert(ignored->first_rows, g_strdup(given->str), g_strdup(others->str));
        return;
    }
    gboolean differs = FALSE;
    for (guint i = 0; i < count || (*first && i < ignored->columns->len); i++) {
        const char *cell = ks_csv_cell(row, columns[i].position);
        size_t length = strcspn(first, (const char[]){CELL_END, '\0'});
        if (strlen(cell) != length || strncmp(cell, first, length) != 0)
            differs = columns[i].tells_apart = TRUE;
        first += length + (first[length] != '\0');
    }
    ignored->collapsed_count += differs;
}

gboolean ks_unknown_columns_take_row(KsUnknownColumns *ignored, const KsCsvRow *row, GError **error)
{
    for (guint i = 0; i < ignored->columns->len; i++) {
        Column *column = &g_array_index(ignored->columns, Column, i);
        if (column->position >= row->width)
            break;
        if (!*row->cells[column->position])
            continue;
        column->is_filled = TRUE;
        if (!check_cell(ignored, column, row, error))
            return FALSE;
    }
    ignored->row_count++;
    if (ignored->columns->len > 0)
        count_collapse(ignored, row);
    return TRUE;
}

/* The keys for the problem that no column gives. Only these can have been misspelt. */
static GPtrArray *list_absent(const KsCsvHeader *header, const KsKnownTitles *known,
                              const GPtrArray *ops)
{
    GPtrArray *absent = g_ptr_array_new();
    for (guint i = 0; i < known->problem_keys->len; i++) {
        const char *name = known->problem_keys->pdata[i];
        KsKey key;
        gboolean given = ks_csv_header_position(header, name) >= 0;
        if (!given && ks_key_find_any(ops, name, &key) && key.kind == KS_KEY_SHORTHAND) {
            given = TRUE;
            for (const char *const *target = key.shorthand->targets; *target; target++)
                given &= ks_csv_header_position(header, *target) >= 0;
        }
        if (!given)
            g_ptr_array_add(absent, (char *)name);
    }
    g_ptr_array_add(absent, NULL);
    return absent;
}

static const char *list_titles(const KsUnknownColumns *ignored, gboolean telling_apart)
{
    g_autoptr(GString) titles = g_string_new(NULL);
    int count = 0;
    for (guint i = 0; i < ignored->columns->len; i++) {
        const Column *column = &g_array_index(ignored->columns, Column, i);
        if (telling_apart ? column->tells_apart : column->is_filled && !column->is_type)
            g_string_append_printf(titles, "%s\"%s\"", count++ ? ", " : "", column->title);
    }
    return count > 0 ? ks_intern_printf("column%s %s", count > 1 ? "s" : "", titles->str) : NULL;
}

const char *ks_unknown_columns_titles(const KsUnknownColumns *ignored)
{
    return list_titles(ignored, FALSE);
}

gboolean ks_unknown_columns_finish(const KsUnknownColumns *ignored, GPtrArray *warnings,
                                   GError **error)
{
    KsLocation location = ignored->header->location;
    g_autoptr(GPtrArray) absent = list_absent(ignored->header, ignored->known, ignored->ops);
    for (guint i = 0; i < ignored->columns->len; i++) {
        const Column *column = &g_array_index(ignored->columns, Column, i);
        const char *meant = ks_title_misspells(column->title, (const char *const *)absent->pdata);
        if (meant && column->is_filled)
            return ks_refuse_at(error, location,
                                "column \"%s\" is unknown; did you mean \"%s\"? Then add "
                                "'columns.%s=%s', or else 'columns.%s=" KS_IGNORE "'",
                                column->title, meant, column->title, meant, column->title);
    }
    if (ks_unknown_columns_titles(ignored))
        ks_warn_at(warnings, location, "ignoring %s", ks_unknown_columns_titles(ignored));
    if (ignored->collapsed_count > 0)
        ks_warn_at(
            warnings, location,
            "%d of %d rows repeat an earlier case, as they differ from it only in the ignored "
            "%s; columns.THEIRS=OURS gives a column a key",
            ignored->collapsed_count, ignored->row_count, list_titles(ignored, TRUE));
    return TRUE;
}
