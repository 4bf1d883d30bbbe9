#include "sweep/table.h"

#include "sweep/csv_header.h"
#include "sweep/csv_rows.h"
#include "sweep/key.h"

#define MAX_IGNORED_ROWS 100000

typedef struct {
    int line;
    guint start; /* of its first cell in `texts` */
} Row;

struct KsTable {
    const char *file;
    KsLayer columns; /* those that are kept; they have no values */
    GArray *rows;
    GString *texts; /* a cell for each row and column, each ending in NUL */
};

typedef struct {
    KsTable *table;
    const KsTableRequest *request;
    KsCsvHeader header;
    int positions[KS_MAX_KEYS]; /* in the file, of each column that is kept */
    gboolean numeric[KS_MAX_KEYS];
    int op_position, needed_count, ignored_count;
} Reader;

/* How spreadsheets group digits: a comma, an apostrophe, or a space of some kind. */
static size_t group_mark_length(const char *text)
{
    static const char *const marks[] = {",", "'", " ", "\u00a0", "\u202f", "\u2019"};
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++)
        if (g_str_has_prefix(text, marks[i]))
            return strlen(marks[i]);
    return 0;
}

/* Appends 4,096 or 4 096.00 without its marks. FALSE, and nothing appended, for anything else. */
static gboolean append_ungrouped(GString *out, const char *cell)
{
    size_t digits = strspn(cell, G_CSET_DIGITS), start = out->len, mark;
    if (digits < 1 || digits > 3 || *cell == '0')
        return FALSE;
    g_string_append_len(out, cell, (gssize)digits);
    const char *rest = cell + digits;
    for (; (mark = group_mark_length(rest)) && strspn(rest + mark, G_CSET_DIGITS) == 3;
         rest += mark + 3)
        g_string_append_len(out, rest + mark, 3);
    if (rest == cell + digits || (*rest && *rest != '.' && *rest != ',')) {
        g_string_truncate(out, start);
        return FALSE;
    }
    g_string_append(out, rest);
    return TRUE;
}

/* Where commas do not separate cells, they may be decimal ones. */
static gboolean append_number(const Reader *reader, const char *cell, KsPlace place, GError **error)
{
    GString *out = reader->table->texts;
    size_t start = out->len;
    gboolean decimal_comma = reader->header.separator != ',';
    const char *comma = strchr(cell, ',');
    if (decimal_comma && comma && comma - cell <= 3 && *cell != '0' &&
        strspn(comma + 1, G_CSET_DIGITS) == 3 && !comma[4])
        return ks_refuse_at(error, place,
                            "the comma in \"%s\" may mark thousands or decimals; write it without",
                            cell);
    if (!append_ungrouped(out, cell))
        g_string_append(out, cell);
    if (decimal_comma)
        g_strdelimit(out->str + start, ",", '.');
    return TRUE;
}

static gboolean repeats_header(const Reader *reader, const KsCsvRow *row)
{
    const GPtrArray *titles = reader->header.titles;
    for (int i = 0; row->width == (int)titles->len && i < row->width; i++)
        if (g_ascii_strcasecmp(row->cells[i], titles->pdata[i]) != 0)
            return FALSE;
    return row->width == (int)titles->len;
}

static const char *cell_at(const KsCsvRow *row, int position)
{
    return position >= 0 && position < row->count ? row->cells[position] : "";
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

/* A profiler's own names for ops mean nothing here, but one of ours must be the entry's. */
static gboolean check_op(const Reader *reader, const KsCsvRow *row, GError **error)
{
    const KsTableRequest *request = reader->request;
    const ks_op *op = ks_registry_op(request->registry, cell_at(row, reader->op_position));
    if (!op || g_ptr_array_find((GPtrArray *)request->ops, op, NULL))
        return TRUE;
    g_autofree char *names = ks_op_names(request->ops);
    return ks_refuse_at(error, row->place,
                        "this row is for %s, not %s; keep one op to a file, or remove the column",
                        op->name, names);
}

static gboolean keep_row(Reader *reader, const KsCsvRow *row, GError **error)
{
    KsTable *table = reader->table;
    int title_count = (int)reader->header.titles->len;
    if (row->width > title_count || row->count < reader->needed_count)
        return ks_refuse_at(error, row->place, "this row has %d cells, but the header has %d",
                            row->width > title_count ? row->width : row->count, title_count);
    if (table->rows->len >= reader->request->max_rows)
        return ks_refuse_at(error, row->place,
                            "more rows than the limit of %" G_GINT64_FORMAT
                            " cases; split the file, or raise --max-cases",
                            reader->request->max_rows);
    if (reader->op_position >= 0 && !check_op(reader, row, error))
        return FALSE;
    Row kept = {row->place.line, table->texts->len};
    g_array_append_val(table->rows, kept);
    for (int i = 0; i < table->columns.count; i++) {
        const char *cell = row->cells[reader->positions[i]];
        if (!reader->numeric[i] || !cell[strspn(cell, G_CSET_DIGITS)])
            g_string_append(table->texts, cell);
        else if (!append_number(reader, cell, row->place, error))
            return FALSE;
        g_string_append_c(table->texts, '\0');
    }
    return TRUE;
}

/* `reason` is NULL where the row could not have been meant as a shape. */
static gboolean ignore_row(Reader *reader, const KsCsvRow *row, const char *reason, GError **error)
{
    if (++reader->ignored_count > MAX_IGNORED_ROWS)
        return ks_refuse_at(error, row->place, "more than the limit of %d comments and notes",
                            MAX_IGNORED_ROWS);
    if (reason)
        ks_warn_at(reader->request->warnings, row->place, "ignoring this row, as it %s", reason);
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
    if (is_note(reader, row))
        return ignore_row(reader, row, "has no values", error);
    if (is_total(row))
        return ignore_row(reader, row, "is a total", error);
    return keep_row(reader, row, error);
}

static gboolean choose_columns(Reader *reader, GError **error)
{
    KsLayer *columns = &reader->table->columns;
    for (int i = 0; i < (int)reader->header.keys->len; i++) {
        const char *name = reader->header.keys->pdata[i];
        if (!name)
            continue;
        if (g_str_equal(name, "op")) {
            reader->op_position = i;
            continue;
        }
        KsItem column = {name, reader->header.place};
        if (!ks_layer_add(columns, column, error))
            return FALSE;
        KsKey key;
        reader->positions[columns->count - 1] = i;
        reader->numeric[columns->count - 1] =
            ks_key_find_any(reader->request->ops, name, &key) && key.domain.form < KS_FORM_DTYPE;
        reader->needed_count = i + 1;
    }
    return TRUE;
}

KsTable *ks_table_parse(const char *file, const char *text, const KsTableRequest *request,
                        GError **error)
{
    g_autoptr(KsTable) table = g_new(KsTable, 1);
    *table = (KsTable){file, .rows = g_array_new(FALSE, FALSE, sizeof(Row)),
                       .texts = g_string_new(NULL)};
    g_auto(KsCsvHeader) header = {0};
    if (!ks_csv_header_find(&header, file, text, request->ops, request->warnings, error))
        return NULL;
    Reader reader = {table, request, header, .op_position = -1};
    KsPlace first = {file, header.place.line + 1};
    if (!choose_columns(&reader, error) ||
        !ks_csv_each_row(header.body, header.separator, first, take_row, &reader, error))
        return NULL;
    if (table->rows->len == 0) {
        ks_refuse_at(error, header.place, "there are no rows below the header");
        return NULL;
    }
    return g_steal_pointer(&table);
}

void ks_table_free(KsTable *table)
{
    ks_layer_clear(&table->columns);
    g_array_unref(table->rows);
    g_string_free(table->texts, TRUE);
    g_free(table);
}

int ks_table_row_count(const KsTable *table)
{
    return (int)table->rows->len;
}

KsLayer ks_table_row(const KsTable *table, int index)
{
    Row row = g_array_index(table->rows, Row, index);
    KsLayer layer = {{table->file, row.line}, g_new(KsItem, table->columns.count)};
    const char *cell = table->texts->str + row.start;
    for (int i = 0; i < table->columns.count; i++, cell += strlen(cell) + 1)
        if (*cell)
            layer.items[layer.count++] = (KsItem){table->columns.items[i].key,
                                                  layer.place,
                                                  {layer.place, KS_NODE_CELL, .text = cell}};
    return layer;
}
