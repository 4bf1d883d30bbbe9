#include "shapes/csv.h"

#include <string.h>

#define NO_BREAK_SPACE "\u00a0"

typedef struct {
    char separator;
    KsCsvRow row;
    GString *texts; /* the row's cells, each ending in NUL */
    size_t starts[KS_MAX_COLUMNS];
    gboolean too_wide;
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

/* Makes a cell of what `texts` has gained since `start`. */
static void end_cell(Cutter *cutter, size_t start)
{
    if (cutter->row.count == KS_MAX_COLUMNS) {
        cutter->too_wide |= cutter->texts->len > start;
        return;
    }
    cutter->starts[cutter->row.count++] = start;
    g_string_truncate(cutter->texts, start + KS_MAX_TEXT_BYTES);
    g_string_append_c(cutter->texts, '\0');
}

/* From after an opening quote to after the closing one, which may be lines away; or NULL. */
static const char *take_quoted(GString *out, const char *text, int *line)
{
    for (; *text != '"' || text[1] == '"'; text++) {
        if (!*text)
            return NULL;
        text += *text == '"' || (*text == '\r' && text[1] == '\n');
        gboolean ends_line = *text == '\r' || *text == '\n';
        g_string_append_c(out, ends_line ? '\n' : *text);
        *line += ends_line;
    }
    return text + 1;
}

/* Returns what follows the row, or NULL for bad quotes. */
static const char *cut_row(Cutter *cutter, const char *text, int *line)
{
    const char ends[] = {cutter->separator, '\r', '\n', '\0'};
    for (;; text++) {
        size_t start = cutter->texts->len;
        text += strspn(text, " ");
        if (*text == '"') {
            if (!(text = take_quoted(cutter->texts, text + 1, line)))
                return NULL;
            text += strspn(text, " ");
            if (!strchr(ends, *text))
                return NULL;
        }
        size_t length = strcspn(text, ends);
        g_string_append_len(cutter->texts, text, (gssize)length);
        end_cell(cutter, start);
        text += length;
        if (*text != cutter->separator || cutter->too_wide)
            break;
    }
    ++*line;
    return ks_next_line(text);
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

static gboolean cut_rows(Cutter *cutter, const char *text, KsLocation location, KsCsvVisit visit,
                         void *context, GError **error)
{
    KsCsvRow *row = &cutter->row;
    while (*text) {
        text = ks_line_start(skip_blank_lines(text, cutter->separator, &location.line));
        row->location = location;
        row->count = row->width = 0;
        row->is_comment = ks_is_comment(text);
        g_string_truncate(cutter->texts, 0);
        if (row->is_comment || strchr("\r\n", *text)) {
            g_string_append_len(cutter->texts, text, (gssize)strcspn(text, "\r\n"));
            end_cell(cutter, 0);
            text = ks_next_line(text);
            location.line++;
        } else if (!(text = cut_row(cutter, text, &location.line))) {
            return ks_refuse_at(error, row->location,
                                "a quote is misplaced or never closed; put the whole cell in "
                                "quotes, and double those inside it");
        }
        if (cutter->too_wide)
            return ks_refuse_at(error, row->location, "more than the limit of %d columns",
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

gboolean ks_csv_each_row(const char *text, char separator, KsLocation location, KsCsvVisit visit,
                         void *context, GError **error)
{
    g_autoptr(GString) texts = g_string_new(NULL);
    g_autofree Cutter *cutter = g_new0(Cutter, 1);
    cutter->texts = texts;
    cutter->separator = separator;
    return cut_rows(cutter, text, location, visit, context, error);
}
