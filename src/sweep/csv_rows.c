#include "sweep/csv_rows.h"

#include <csv.h>
#include <string.h>

#define NO_BREAK_SPACE "\u00a0"

typedef struct {
    struct csv_parser parser;
    KsCsvRow row;
    GString *texts; /* the row's cells, each ending in NUL */
    size_t starts[KS_MAX_COLUMNS];
    gboolean too_wide, complete;
} Cutter;

const char *ks_next_line(const char *text)
{
    text += strcspn(text, "\r\n");
    text += *text == '\r';
    return text + (*text == '\n');
}

const char *ks_line_start(const char *text)
{
    static const char byte_order_mark[] = "\ufeff"; /* on any line, where files were joined */
    if (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0)
        text += strlen(byte_order_mark);
    return text + strspn(text, " ");
}

gboolean ks_is_comment(const char *text)
{
    static const char *const failed_formulas[] = {"#DIV/0!", "#N/A",  "#NAME?", "#NULL!",
                                                  "#NUM!",   "#REF!", "#VALUE!"};
    text = ks_line_start(text);
    for (size_t i = 0; *text == '#' && i < G_N_ELEMENTS(failed_formulas); i++)
        if (strncmp(text, failed_formulas[i], strlen(failed_formulas[i])) == 0)
            return FALSE;
    return *text == '#';
}

static char *trim(char *text)
{
    const size_t length = strlen(NO_BREAK_SPACE);
    while (g_str_has_prefix(g_strstrip(text), NO_BREAK_SPACE))
        text += length;
    while (g_str_has_suffix(g_strchomp(text), NO_BREAK_SPACE))
        text[strlen(text) - length] = '\0';
    return text;
}

static void take_cell(void *text, size_t length, void *context)
{
    Cutter *cutter = context;
    if (cutter->row.count == KS_MAX_COLUMNS) {
        cutter->too_wide |= length > 0;
        return;
    }
    cutter->starts[cutter->row.count++] = cutter->texts->len;
    if (length > 0)
        g_string_append_len(cutter->texts, text, (gssize)MIN(length, KS_MAX_TEXT_BYTES));
    g_string_append_c(cutter->texts, '\0');
}

static void end_row(int terminator, void *context)
{
    ((Cutter *)context)->complete = TRUE;
}

/* libcsv would take the tab of a tab-separated file for padding. */
static int is_padding(unsigned char c)
{
    return c == ' ';
}

/* Reads as many lines as the row's quotes span. Returns what follows, or NULL for bad quotes. */
static const char *cut_row(Cutter *cutter, const char *text, int *line)
{
    while (!cutter->complete) {
        if (!*text)
            return NULL;
        size_t length = strcspn(text, "\r\n");
        if (csv_parse(&cutter->parser, text, length, take_cell, end_row, cutter) != length ||
            csv_parse(&cutter->parser, "\n", 1, take_cell, end_row, cutter) != 1)
            return NULL;
        text = ks_next_line(text + length);
        ++*line;
    }
    return text;
}

/* Spreadsheets save up to a million rows of nothing but separators. */
static const char *skip_blank_lines(const char *text, char separator, int *line)
{
    for (const char *c = text;; c++) {
        if (*c == '\n' || (*c == '\r' && c[1] != '\n')) {
            text = c + 1;
            ++*line;
        } else if (*c != separator && *c != ' ' && *c != '\r') {
            return text;
        }
    }
}

static gboolean cut_rows(Cutter *cutter, const char *text, KsPlace place, KsCsvVisit visit,
                         void *context, GError **error)
{
    KsCsvRow *row = &cutter->row;
    char separator = (char)csv_get_delim(&cutter->parser);
    while (*text) {
        text = ks_line_start(skip_blank_lines(text, separator, &place.line));
        row->place = place;
        row->count = row->width = 0;
        row->is_comment = ks_is_comment(text);
        g_string_truncate(cutter->texts, 0);
        cutter->complete = FALSE;
        if (row->is_comment || strchr("\r\n", *text)) {
            take_cell((void *)text, strcspn(text, "\r\n"), cutter);
            text = ks_next_line(text);
            place.line++;
        } else if (!(text = cut_row(cutter, text, &place.line))) {
            return ks_refuse_at(error, row->place,
                                "a quote is misplaced or never closed; put the whole cell in "
                                "quotes, and double those inside it");
        }
        if (cutter->too_wide)
            return ks_refuse_at(error, row->place, "more than the limit of %d columns",
                                KS_MAX_COLUMNS);
        for (int i = 0; i < row->count; i++) {
            row->cells[i] = trim(cutter->texts->str + cutter->starts[i]);
            if (*row->cells[i])
                row->width = i + 1;
        }
        if (row->width > 0 && !visit(row, context, error))
            return FALSE;
    }
    return TRUE;
}

gboolean ks_csv_each_row(const char *text, char separator, KsPlace place, KsCsvVisit visit,
                         void *context, GError **error)
{
    g_autoptr(GString) texts = g_string_new(NULL);
    g_autofree Cutter *cutter = g_new0(Cutter, 1);
    cutter->texts = texts;
    csv_init(&cutter->parser, CSV_STRICT | CSV_REPALL_NL);
    csv_set_delim(&cutter->parser, separator);
    csv_set_space_func(&cutter->parser, is_padding);
    csv_set_blk_size(&cutter->parser, 1 << 16);
    gboolean done = cut_rows(cutter, text, place, visit, context, error);
    csv_free(&cutter->parser);
    return done;
}
