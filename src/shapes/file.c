#include "shapes/file.h"

#include "keys/key.h"
#include "model/scalar.h"
#include "shapes/numbers.h"
#include "shapes/unknown_columns.h"

#define MAX_IGNORED_ROWS 100000

typedef struct {
    int position;        /* in the file */
    const char *extents; /* see ks_csv_append_number(); for the op that was last read */
    gboolean is_numeric; /* likewise */
} Column;

typedef struct {
    KsShapesFile *file;
    const KsShapesContext *context;
    const KsHeader *header;
    KsUnknownColumns *unknown;
    Column columns[KS_MAX_KEYS]; /* those that are kept */
    const ks_op *last_op;
    int op_position, needed_count, ignored_count;
    int workload_positions[KS_WORKLOAD_COLUMN_COUNT];
    gboolean says_n, says_y; /* of a transposition */
} Reader;

static gboolean repeats_header(const Reader *reader, const KsCsv *row)
{
    const KsCsv *titles = reader->header->titles;
    for (int i = 0; row->width == titles->width && i < row->width; i++)
        if (g_ascii_strcasecmp(row->cells[i], titles->cells[i]) != 0)
            return FALSE;
    return row->width == titles->width;
}

/* Such a cell is a value, whatever it looks like. */
static gboolean is_text_parameter(const Reader *reader, const char *name)
{
    KsKey key;
    return name && ks_key_find_any(reader->file->ops, name, &key) &&
           key.syntax.param.type == KS_STRING;
}

/* A heading between rows, or a note below them: one cell, and no value of any key. A row with
 * the wrong separator is one cell too, but is no note. */
static gboolean is_note(const Reader *reader, const KsCsv *row)
{
    int filled = 0;
    for (int i = 0; i < row->width; i++)
        filled += *row->cells[i] != '\0';
    const char *key = reader->header->keys[MIN(row->width, reader->header->titles->width) - 1];
    const char *text = row->cells[row->width - 1];
    if (filled > 1 || strpbrk(text, row->separator == ',' ? ";\t" : ",\t") ||
        is_text_parameter(reader, key))
        return FALSE;
    return !key || g_str_equal(key, "name") ||
           (reader->file->columns.count > 1 && !g_ascii_isdigit(*text));
}

static gboolean is_total(const KsCsv *row)
{
    static const char *const words[] = {"total", "totals", "total:", "grand total", "sum"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (g_ascii_strcasecmp(row->cells[0], words[i]) == 0)
            return TRUE;
    return FALSE;
}

/* Where the entry names ops, a profiler's own names mean nothing, but one of ours must be among
 * them. `*op` is NULL then. */
static gboolean read_op(const Reader *reader, const KsCsv *row, const ks_op **op, GError **error)
{
    const KsShapesContext *context = reader->context;
    const char *name = ks_csv_cell(row, reader->op_position);
    if (context->ops->len == 0) {
        if (!*name)
            return ks_refuse_at(error, row->location, "this row names no op; write one, or other");
        return (*op = ks_op_named(context->registry, name, row->location, error)) != NULL;
    }
    const ks_op *named = ks_op_named(context->registry, name, row->location, NULL);
    if (!named || g_ptr_array_find((GPtrArray *)context->ops, named, NULL))
        return TRUE;
    return ks_refuse_at(error, row->location,
                        "this row is for %s, not %s; name no op to run each row as its own, and "
                        "choose among them with --only op=NAME",
                        named->name, ks_op_names(context->ops));
}

/* `op` is NULL for all of the file's. */
static void describe_columns(Reader *reader, const ks_op *op)
{
    const KsShapesFile *file = reader->file;
    reader->last_op = op;
    for (int i = 0; i < file->columns.count; i++) {
        Column *column = &reader->columns[i];
        *column = (Column){column->position};
        KS_FOR_EACH (const ks_op, each, file->ops) {
            KsKey key;
            if ((op && op != each) || !ks_key_find(each, file->columns.items[i].key, &key))
                continue;
            g_autoptr(GPtrArray) extents = ks_key_extents(each, &key);
            column->is_numeric |=
                key.syntax.form < KS_FORM_DTYPE && key.syntax.param.type != KS_STRING;
            column->extents = extents->len ? ks_join_names(extents, " and ") : column->extents;
        }
    }
}

static gboolean keep_cells(Reader *reader, const KsCsv *row, GError **error)
{
    KsShapesFile *file = reader->file;
    for (int i = 0; i < file->columns.count; i++) {
        const Column *column = &reader->columns[i];
        const char *cell = row->cells[column->position];
        if (g_ascii_isalpha(*cell) && !cell[1] &&
            g_str_has_prefix(file->columns.items[i].key, "trans_")) {
            reader->says_n |= g_ascii_toupper(*cell) == 'N';
            reader->says_y |= g_ascii_toupper(*cell) == 'Y';
        }
        if (!column->is_numeric || !cell[strspn(cell, G_CSET_DIGITS)])
            g_string_append(file->texts, cell);
        else if (!ks_csv_append_number(file->texts, cell, row->separator, column->extents,
                                       row->location, error))
            return FALSE;
        g_string_append_c(file->texts, '\0');
    }
    return TRUE;
}

/* Refuses nothing: a file is a sound list of shapes without any of these cells. */
static void read_workload_cell(const Reader *reader, const KsCsv *row, int column,
                               KsWorkloadRow *stated)
{
    const ks_param *syntax = &ks_workload_columns[column].syntax;
    int position = reader->workload_positions[column];
    const char *cell = ks_csv_cell(row, position);
    if (!*cell || (syntax->type == KS_REAL && ks_may_be_thousands(cell)))
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    if (syntax->type == KS_STRING)
        g_string_append(text, cell);
    else if (!ks_csv_append_number(text, cell, row->separator, NULL, row->location, NULL))
        return;
    if (strchr(reader->header->titles->cells[position], '%') && !strchr(cell, '%'))
        g_string_append_c(text, '%');
    ks_value value;
    if (ks_scalar_parse(syntax, text->str, &value, NULL))
        ks_field_set(ks_schema_find(&ks_workload_schema, syntax->name), stated,
                     ks_value_from_param(syntax, value));
}

static const KsShapesRow *add_row(const Reader *reader, const KsCsv *row, const ks_op *op,
                                  GArray *rows)
{
    KsShapesRow added = {row->location.line, reader->file->texts->len, op,
                         ks_record_new(&ks_workload_schema)};
    for (int column = 0; column < KS_WORKLOAD_COLUMN_COUNT; column++)
        read_workload_cell(reader, row, column, added.stated);
    g_array_append_val(rows, added);
    return &g_array_index(rows, KsShapesRow, rows->len - 1);
}

static gboolean keep_row(Reader *reader, const KsCsv *row, GError **error)
{
    KsShapesFile *file = reader->file;
    int title_count = reader->header->titles->width;
    if (row->width > title_count || row->count < reader->needed_count)
        return ks_refuse_at(error, row->location, "this row has %d cells, but the header has %d",
                            row->width > title_count ? row->width : row->count, title_count);
    if (file->rows->len >= reader->context->max_rows)
        return ks_refuse_at(error, row->location,
                            "more rows than the limit of %" G_GINT64_FORMAT
                            " cases; split the file, or raise --max-cases",
                            reader->context->max_rows);
    const ks_op *op = NULL;
    if (!read_op(reader, row, &op, error))
        return FALSE;
    if (op != reader->last_op)
        describe_columns(reader, op);
    add_row(reader, row, op, file->rows);
    return keep_cells(reader, row, error) &&
           ks_unknown_columns_take_row(reader->unknown, row, error);
}

/* `reason` is NULL where the row could not have been meant as a shape. */
static gboolean ignore_row(Reader *reader, const KsCsv *row, const char *reason, GError **error)
{
    if (++reader->ignored_count > MAX_IGNORED_ROWS)
        return ks_refuse_at(error, row->location,
                            "more than the limit of %d comments, notes and `other` rows",
                            MAX_IGNORED_ROWS);
    if (reason)
        ks_warn_at(reader->context->warnings, row->location, "ignoring this row, as it %s", reason);
    return TRUE;
}

/* The word, if it stands in the `op` column of a row that is not run; else NULL. */
static const char *find_not_run(const KsRegistry *registry, const char *word)
{
    static const char *const words[] = {"other", "idle", "communication"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (ks_same_text(word, words[i]) && !ks_registry_op(registry, words[i]))
            return words[i];
    return NULL;
}

static gboolean keep_other(Reader *reader, const KsCsv *row, const char *op, GError **error)
{
    KsWorkloadRow *other = add_row(reader, row, NULL, reader->file->others)->stated;
    other->op = op;
    other->name = ks_intern(ks_csv_cell(row, ks_header_position(reader->header, "name")));
    return ignore_row(reader, row, NULL, error);
}

static gboolean take_row(Reader *reader, const KsCsv *row, GError **error)
{
    if (row->is_comment) {
        gboolean has_cells = strchr(row->cells[0], row->separator) != NULL;
        return ignore_row(reader, row, has_cells ? "starts with #" : NULL, error);
    }
    if (repeats_header(reader, row))
        return ignore_row(reader, row, NULL, error);
    const char *not_run =
        find_not_run(reader->context->registry, ks_csv_cell(row, reader->op_position));
    if (not_run)
        return keep_other(reader, row, not_run, error);
    if (is_note(reader, row))
        return ignore_row(reader, row, "has no values", error);
    if (is_total(row) && !is_text_parameter(reader, reader->header->keys[0]))
        return ignore_row(reader, row, "is a total", error);
    return keep_row(reader, row, error);
}

/* Vendors run a buyer's file, which must not choose the code that they load. */
static gboolean check_variable(const Reader *reader, const char *key, GError **error)
{
    if (!g_str_has_prefix(key, KS_ENV_PREFIX) ||
        (ks_header_position(reader->header, "call") < 0 &&
         !g_regex_match_simple("^env.(LD_|PYTHON)|(PATH|LIBRARY|PLUGIN)$", key, 0, 0)))
        return TRUE;
    return ks_refuse_at(error, reader->file->location,
                        "a shapes file is data, and may not set %s; if you trust it, set that in "
                        "the sweep or on the command line",
                        key);
}

static gboolean choose_columns(Reader *reader, GError **error)
{
    KsShapesFile *file = reader->file;
    const KsKnownTitles *known = &reader->header->known;
    for (int i = 0; i < reader->header->titles->width; i++) {
        const char *title = reader->header->titles->cells[i], *key = reader->header->keys[i];
        const KsKeyValue *rename = ks_title_rename(known, title);
        if (rename)
            g_hash_table_add(reader->context->renamed, (void *)rename->key);
        int stated = key ? -1 : ks_title_workload_column(known, title);
        if (stated >= 0 && reader->workload_positions[stated] < 0)
            reader->workload_positions[stated] = i;
        file->follows_blas |= !key && ks_title_is(title, "lda ldb ldc");
        if (!key || i == reader->op_position)
            continue;
        KsKeyValue column = {key, file->location, {.text = key}};
        if (!check_variable(reader, key, error) || !ks_layer_add(&file->columns, column, error))
            return FALSE;
        reader->columns[file->columns.count - 1].position = i;
        reader->needed_count = i + 1;
    }
    describe_columns(reader, NULL);
    return TRUE;
}

static KsCsv *open_body(const KsHeader *header)
{
    KsLocation at = header->titles->location;
    return ks_csv_new(header->body, header->titles->separator, (KsLocation){at.file, at.line + 1});
}

/* A first pass, since which columns are keys depends on the ops. */
static gboolean find_ops(KsShapesFile *file, const char *text, const KsShapesContext *context,
                         GError **error)
{
    g_auto(KsHeader) header;
    int position = ks_header_find(&header, file->location.file, text, context->registry->ops,
                                  context->renames, NULL)
                       ? ks_header_position(&header, "op")
                       : -1;
    g_autoptr(KsCsv) row = position >= 0 ? open_body(&header) : NULL;
    gboolean has_others = FALSE;
    while (row && ks_csv_next(row, error)) {
        const char *name = ks_csv_cell(row, position);
        const ks_op *op = ks_op_named(context->registry, name, row->location, NULL);
        has_others |= find_not_run(context->registry, name) != NULL;
        if (op)
            ks_set_add(file->ops, op);
    }
    if (row && !row->rest)
        return FALSE;
    if (file->ops->len == 0 && has_others)
        return ks_refuse_at(error, file->location, "this workload has nothing to run");
    return file->ops->len > 0 ||
           ks_refuse_at(error, file->location,
                        "no op is named; add op=NAME, or %s; `ksweep ops` lists them",
                        row ? "use ksweep's names in the `op` column" : "an `op` column");
}

static gboolean read_rows(KsShapesFile *file, const char *text, const KsShapesContext *context,
                          GError **error)
{
    g_auto(KsHeader) header;
    if (!ks_header_find(&header, file->location.file, text, file->ops, context->renames, error))
        return FALSE;
    file->location = header.titles->location;
    g_autoptr(KsUnknownColumns) unknown =
        ks_unknown_columns_new(&header, context->registry, file->ops);
    Reader reader = {file, context, &header, unknown};
    memset(reader.workload_positions, -1, sizeof reader.workload_positions);
    reader.op_position = ks_header_position(&header, "op");
    g_autoptr(KsCsv) row = open_body(&header);
    gboolean is_sound = choose_columns(&reader, error);
    while (is_sound && ks_csv_next(row, error))
        is_sound = take_row(&reader, row, error);
    if (!is_sound || !row->rest)
        return FALSE;
    if (file->rows->len == 0)
        return ks_refuse_at(error, file->location, "there are no rows below the header");
    file->follows_blas |= reader.says_n && !reader.says_y;
    return ks_unknown_columns_finish(unknown, context->warnings, error);
}

static void clear_row(void *row)
{
    g_free(((KsShapesRow *)row)->stated);
}

static GArray *new_rows(void)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(KsShapesRow));
    g_array_set_clear_func(rows, clear_row);
    return rows;
}

KsShapesFile *ks_shapes_file_parse(const char *path, const char *text,
                                   const KsShapesContext *context, GError **error)
{
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    g_autoptr(KsShapesFile) file =
        KS_NEW(KsShapesFile, {path}, ks_intern(hash),
               g_ptr_array_copy((GPtrArray *)context->ops, NULL, NULL), .rows = new_rows(),
               .others = new_rows(), .texts = g_string_new(NULL));
    if ((file->ops->len == 0 && !find_ops(file, text, context, error)) ||
        !read_rows(file, text, context, error))
        return NULL;
    return g_steal_pointer(&file);
}

void ks_shapes_file_free(KsShapesFile *file)
{
    g_ptr_array_unref(file->ops);
    ks_layer_clear(&file->columns);
    g_array_unref(file->rows);
    g_array_unref(file->others);
    g_string_free(file->texts, TRUE);
    g_free(file);
}

KsLayer ks_shapes_file_keys(const KsShapesFile *file, const KsShapesRow *row)
{
    KsLayer layer = {{file->location.file, row->line}, g_new(KsKeyValue, file->columns.count)};
    const char *cell = file->texts->str + row->start;
    for (int i = 0; i < file->columns.count; i++, cell += strlen(cell) + 1)
        if (*cell)
            layer.items[layer.count++] = (KsKeyValue){file->columns.items[i].key,
                                                      layer.location,
                                                      {layer.location, KS_NODE_CELL, .text = cell}};
    return layer;
}

KsLayer ks_shapes_file_regime(const KsShapesFile *file, const KsShapesRow *row)
{
    KsLayer layer = {{file->location.file, row->line}};
    g_auto(GStrv) words = ks_words_split(row->stated->regime);
    for (char **word = words; *word; word++) {
        g_auto(GStrv) sides = g_strsplit(*word, "=", 2);
        if (g_strv_length(sides) < 2)
            continue;
        KsNode value = {layer.location, KS_NODE_CELL, .text = ks_intern(sides[1])};
        ks_layer_add(&layer, (KsKeyValue){ks_intern(sides[0]), layer.location, value}, NULL);
    }
    return layer;
}
