#include "shapes/file.h"

#include "keys/key.h"
#include "model/scalar.h"
#include "shapes/numbers.h"
#include "shapes/unknown_columns.h"

#define MAX_IGNORED_ROWS 100000
#define NOT_RUN "other" /* in the `op` column */

typedef struct {
    int line;
    guint start; /* of its first cell in `texts` */
    const ks_op *op;
    double weights[KS_WEIGHT_NONE];
} Row;

typedef struct {
    int position;        /* in the file */
    const char *extents; /* see ks_csv_append_number(); for the op that was last read */
    gboolean is_numeric; /* likewise */
} Column;

typedef struct {
    KsShapesFile *table;
    const KsShapesContext *request;
    KsCsvHeader header;
    KsUnknownColumns *ignored;
    Column columns[KS_MAX_KEYS]; /* those that are kept */
    const ks_op *last_op;
    int op_position, needed_count, ignored_count;
    int weight_positions[KS_WEIGHT_NONE];
    gboolean says_n, says_y; /* of a transposition */
} Reader;

static gboolean repeats_header(const Reader *reader, const KsCsvRow *row)
{
    const GPtrArray *titles = reader->header.titles;
    for (int i = 0; row->width == (int)titles->len && i < row->width; i++)
        if (g_ascii_strcasecmp(row->cells[i], titles->pdata[i]) != 0)
            return FALSE;
    return row->width == (int)titles->len;
}

/* A heading between rows, or a note below them: one cell, and no value of any key. A row with
 * the wrong separator is one cell too, but is no note. */
static gboolean is_note(const Reader *reader, const KsCsvRow *row)
{
    int filled = 0;
    for (int i = 0; i < row->width; i++)
        filled += *row->cells[i] != '\0';
    const char *key =
        reader->header.keys->pdata[MIN(row->width, (int)reader->header.keys->len) - 1];
    const char *text = row->cells[row->width - 1];
    if (filled > 1 || strpbrk(text, reader->header.separator == ',' ? ";\t" : ",\t"))
        return FALSE;
    return !key || g_str_equal(key, "name") ||
           (reader->table->columns.count > 1 && !g_ascii_isdigit(*text));
}

static gboolean is_total(const KsCsvRow *row)
{
    static const char *const words[] = {"total", "totals", "total:", "grand total", "sum"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (g_ascii_strcasecmp(row->cells[0], words[i]) == 0)
            return TRUE;
    return FALSE;
}

/* Where the entry names ops, a profiler's own names mean nothing, but one of ours must be among
 * them. `*op` is NULL then. */
static gboolean read_op(const Reader *reader, const KsCsvRow *row, const ks_op **op, GError **error)
{
    const KsShapesContext *request = reader->request;
    const char *name = ks_csv_cell(row, reader->op_position);
    if (request->ops->len == 0) {
        if (!*name)
            return ks_refuse_at(error, row->location,
                                "this row names no op; write one, or " NOT_RUN);
        return (*op = ks_op_named(request->registry, name, row->location, error)) != NULL;
    }
    const ks_op *named = ks_op_named(request->registry, name, row->location, NULL);
    if (!named || g_ptr_array_find((GPtrArray *)request->ops, named, NULL))
        return TRUE;
    g_autofree char *names = ks_op_names(request->ops);
    return ks_refuse_at(error, row->location,
                        "this row is for %s, not %s; name no op to run each row as its own, and "
                        "choose among them with --only op=NAME",
                        named->name, names);
}

/* `op` is NULL for all of the table's. */
static void describe_columns(Reader *reader, const ks_op *op)
{
    const KsShapesFile *table = reader->table;
    reader->last_op = op;
    for (int i = 0; i < table->columns.count; i++) {
        Column *column = &reader->columns[i];
        *column = (Column){column->position};
        for (guint j = 0; j < table->ops->len; j++) {
            const ks_op *each = table->ops->pdata[j];
            KsKey key;
            if ((op && op != each) || !ks_key_find(each, table->columns.items[i].key, &key))
                continue;
            g_autoptr(GPtrArray) extents = ks_key_extents(each, &key);
            g_autofree char *names = ks_join_names(extents, " and ");
            column->is_numeric |= key.syntax.form < KS_FORM_DTYPE;
            column->extents = *names ? ks_intern(names) : column->extents;
        }
    }
}

static gboolean keep_cells(Reader *reader, const KsCsvRow *row, GError **error)
{
    KsShapesFile *table = reader->table;
    for (int i = 0; i < table->columns.count; i++) {
        const Column *column = &reader->columns[i];
        const char *cell = row->cells[column->position];
        if (g_ascii_isalpha(*cell) && !cell[1] &&
            g_str_has_prefix(table->columns.items[i].key, "trans_")) {
            reader->says_n |= g_ascii_toupper(*cell) == 'N';
            reader->says_y |= g_ascii_toupper(*cell) == 'Y';
        }
        if (!column->is_numeric || !cell[strspn(cell, G_CSET_DIGITS)])
            g_string_append(table->texts, cell);
        else if (!ks_csv_append_number(table->texts, cell, reader->header.separator,
                                       column->extents, row->location, error))
            return FALSE;
        g_string_append_c(table->texts, '\0');
    }
    return TRUE;
}

/* NaN for what is no weight: a file is a sound list of shapes without any. */
static double read_weight(const Reader *reader, const KsCsvRow *row, KsWeight weight)
{
    static const ks_param types[] = {
        {.type = KS_REAL}, {.type = KS_SECONDS}, {.type = KS_FRACTION, .max = 1}};
    int position = reader->weight_positions[weight];
    const char *cell = ks_csv_cell(row, position);
    if (!*cell || (weight == KS_WEIGHT_CALLS && ks_may_be_thousands(cell)))
        return NAN;
    g_autoptr(GString) text = g_string_new(NULL);
    if (!ks_csv_append_number(text, cell, reader->header.separator, NULL, row->location, NULL))
        return NAN;
    if (strchr(reader->header.titles->pdata[position], '%') && !strchr(cell, '%'))
        g_string_append_c(text, '%');
    ks_value value;
    return ks_scalar_parse(&types[weight], text->str, &value, NULL) ? value.real : NAN;
}

static Row begin_row(const Reader *reader, const KsCsvRow *row)
{
    Row begun = {row->location.line, reader->table->texts->len};
    for (KsWeight weight = 0; weight < KS_WEIGHT_NONE; weight++)
        begun.weights[weight] = read_weight(reader, row, weight);
    return begun;
}

static KsWorkloadRow weigh(const KsShapesFile *table, Row row)
{
    return (KsWorkloadRow){-1,
                           table->location.file,
                           table->hash,
                           row.line,
                           0,
                           "",
                           "",
                           "",
                           "",
                           "",
                           "",
                           row.weights[KS_WEIGHT_CALLS],
                           row.weights[KS_WEIGHT_TIME],
                           row.weights[KS_WEIGHT_SHARE]};
}

static gboolean keep_unrun(Reader *reader, const KsCsvRow *row)
{
    KsWorkloadRow unrun = weigh(reader->table, begin_row(reader, row));
    unrun.op = NOT_RUN;
    unrun.name = ks_intern(ks_csv_cell(row, ks_csv_header_position(&reader->header, "name")));
    g_array_append_val(reader->table->unrun, unrun);
    return TRUE;
}

static gboolean keep_row(Reader *reader, const KsCsvRow *row, GError **error)
{
    KsShapesFile *table = reader->table;
    int title_count = (int)reader->header.titles->len;
    if (row->width > title_count || row->count < reader->needed_count)
        return ks_refuse_at(error, row->location, "this row has %d cells, but the header has %d",
                            row->width > title_count ? row->width : row->count, title_count);
    if (table->rows->len >= reader->request->max_rows)
        return ks_refuse_at(error, row->location,
                            "more rows than the limit of %" G_GINT64_FORMAT
                            " cases; split the file, or raise --max-cases",
                            reader->request->max_rows);
    Row kept = begin_row(reader, row);
    if (!read_op(reader, row, &kept.op, error))
        return FALSE;
    if (kept.op != reader->last_op)
        describe_columns(reader, kept.op);
    g_array_append_val(table->rows, kept);
    return keep_cells(reader, row, error) &&
           ks_unknown_columns_take_row(reader->ignored, row, error);
}

/* `reason` is NULL where the row could not have been meant as a shape. */
static gboolean ignore_row(Reader *reader, const KsCsvRow *row, const char *reason, GError **error)
{
    if (++reader->ignored_count > MAX_IGNORED_ROWS)
        return ks_refuse_at(error, row->location, "more than the limit of %d comments and notes",
                            MAX_IGNORED_ROWS);
    if (reason)
        ks_warn_at(reader->request->warnings, row->location, "ignoring this row, as it %s", reason);
    return TRUE;
}

static gboolean take_row(const KsCsvRow *row, void *context, GError **error)
{
    Reader *reader = context;
    if (row->is_comment) {
        gboolean has_cells = strchr(row->cells[0], reader->header.separator) != NULL;
        return ignore_row(reader, row, has_cells ? "starts with #" : NULL, error);
    }
    if (repeats_header(reader, row))
        return ignore_row(reader, row, NULL, error);
    if (ks_same_text(ks_csv_cell(row, reader->op_position), NOT_RUN) &&
        !ks_registry_op(reader->request->registry, NOT_RUN))
        return keep_unrun(reader, row);
    if (is_note(reader, row))
        return ignore_row(reader, row, "has no values", error);
    if (is_total(row))
        return ignore_row(reader, row, "is a total", error);
    return keep_row(reader, row, error);
}

static gboolean choose_columns(Reader *reader, const KsKnownTitles *known, GError **error)
{
    KsShapesFile *table = reader->table;
    for (int i = 0; i < (int)reader->header.keys->len; i++) {
        const char *title = reader->header.titles->pdata[i], *key = reader->header.keys->pdata[i];
        const KsKeyValue *rename = ks_title_rename(known, title);
        if (rename)
            g_hash_table_add(reader->request->renamed, (void *)rename->key);
        KsWeight weight = ks_title_weight(known, title);
        if (!key && weight != KS_WEIGHT_NONE && reader->weight_positions[weight] < 0)
            reader->weight_positions[weight] = i;
        table->follows_blas |= !key && ks_title_is(title, "lda ldb ldc");
        if (!key || i == reader->op_position)
            continue;
        if (!ks_layer_add(&table->columns, (KsKeyValue){key, table->location}, error))
            return FALSE;
        reader->columns[table->columns.count - 1].position = i;
        reader->needed_count = i + 1;
    }
    describe_columns(reader, NULL);
    return TRUE;
}

static gboolean each_row(Reader *reader, KsCsvVisit visit, GError **error)
{
    const KsCsvHeader *header = &reader->header;
    KsLocation first = {header->location.file, header->location.line + 1};
    return ks_csv_each_row(header->body, header->separator, first, visit, reader, error);
}

static gboolean take_op(const KsCsvRow *row, void *context, GError **error)
{
    Reader *reader = context;
    const char *name = ks_csv_cell(row, reader->op_position);
    const ks_op *op = ks_op_named(reader->request->registry, name, row->location, NULL);
    if (op)
        ks_set_add(reader->table->ops, op);
    return TRUE;
}

/* A first pass, since which columns are keys depends on the ops. */
static gboolean find_ops(KsShapesFile *table, const char *text, const KsShapesContext *request,
                         GError **error)
{
    g_auto(KsKnownTitles) known;
    ks_known_titles_init(&known, ks_registry_ops(request->registry), request->renames);
    g_auto(KsCsvHeader) header = {0};
    gboolean has_header = ks_csv_header_find(&header, table->location.file, text, &known, NULL);
    Reader reader = {table, request, header,
                     .op_position = has_header ? ks_csv_header_position(&header, "op") : -1};
    gboolean has_column = reader.op_position >= 0;
    if (has_column && !each_row(&reader, take_op, error))
        return FALSE;
    return table->ops->len > 0 ||
           ks_refuse_at(error, table->location,
                        "no op is named; add op=NAME, or %s; `ksweep ops` lists them",
                        has_column ? "use ksweep's names in the `op` column" : "an `op` column");
}

static gboolean read_rows(KsShapesFile *table, const char *text, const KsShapesContext *request,
                          GError **error)
{
    g_auto(KsKnownTitles) known;
    ks_known_titles_init(&known, table->ops, request->renames);
    g_auto(KsCsvHeader) header = {0};
    if (!ks_csv_header_find(&header, table->location.file, text, &known, error))
        return FALSE;
    table->location = header.location;
    g_autoptr(KsUnknownColumns) ignored =
        ks_unknown_columns_new(&header, &known, request->registry, table->ops);
    Reader reader = {table,
                     request,
                     header,
                     ignored,
                     .op_position = ks_csv_header_position(&header, "op"),
                     .weight_positions = {-1, -1, -1}};
    if (!choose_columns(&reader, &known, error) || !each_row(&reader, take_row, error))
        return FALSE;
    if (table->rows->len == 0)
        return ks_refuse_at(error, header.location, "there are no rows below the header");
    table->ignored = ks_unknown_columns_titles(ignored);
    table->follows_blas |= reader.says_n && !reader.says_y;
    return ks_unknown_columns_finish(ignored, request->warnings, error);
}

KsShapesFile *ks_shapes_file_parse(const char *file, const char *text,
                                   const KsShapesContext *request, GError **error)
{
    g_autoptr(KsShapesFile) table = g_new(KsShapesFile, 1);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    *table = (KsShapesFile){{file},
                            g_ptr_array_new(),
                            .hash = ks_intern(hash),
                            .rows = g_array_new(FALSE, FALSE, sizeof(Row)),
                            .unrun = g_array_new(FALSE, FALSE, sizeof(KsWorkloadRow)),
                            .texts = g_string_new(NULL)};
    g_ptr_array_extend(table->ops, (GPtrArray *)request->ops, NULL, NULL);
    if ((table->ops->len == 0 && !find_ops(table, text, request, error)) ||
        !read_rows(table, text, request, error))
        return NULL;
    return g_steal_pointer(&table);
}

void ks_shapes_file_free(KsShapesFile *table)
{
    g_ptr_array_unref(table->ops);
    ks_layer_clear(&table->columns);
    g_array_unref(table->rows);
    g_array_unref(table->unrun);
    g_string_free(table->texts, TRUE);
    g_free(table);
}

const ks_op *ks_shapes_file_row_op(const KsShapesFile *table, int index)
{
    return g_array_index(table->rows, Row, index).op;
}

KsWorkloadRow ks_shapes_file_weigh(const KsShapesFile *table, int index)
{
    return weigh(table, g_array_index(table->rows, Row, index));
}

KsLayer ks_shapes_file_row(const KsShapesFile *table, int index)
{
    Row row = g_array_index(table->rows, Row, index);
    KsLayer layer = {{table->location.file, row.line}, g_new(KsKeyValue, table->columns.count)};
    const char *cell = table->texts->str + row.start;
    for (int i = 0; i < table->columns.count; i++, cell += strlen(cell) + 1)
        if (*cell)
            layer.items[layer.count++] = (KsKeyValue){table->columns.items[i].key,
                                                      layer.location,
                                                      {layer.location, KS_NODE_CELL, .text = cell}};
    return layer;
}
