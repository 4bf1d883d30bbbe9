#include "shapes/csv.h"

#include <string.h>

#define NO_BREAK_SPACE "\u00a0"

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

/* Appends the cell that starts at `text`. Returns what ends it, or NULL for bad quotes. */
static const char *take_cell(KsCsv *csv, const char *text)
{
    const char ends[] = {'\r', '\n', csv->is_comment ? '\0' : csv->separator, '\0'};
    text += strspn(text, " ");
    if (*text == '"') {
        if (!(text = take_quoted(csv->texts, text + 1, &csv->next_line)))
            return NULL;
        text += strspn(text, " ");
        if (!strchr(ends, *text))
            return NULL;
    }
    size_t length = strcspn(text, ends);
    g_string_append_len(csv->texts, text, (gssize)length);
    return text + length;
}

static gboolean read_row(KsCsv *csv, GError **error)
{
    const char *text = g_steal_pointer(&csv->rest);
    text = ks_line_start(skip_blank_lines(text, csv->separator, &csv->next_line));
    csv->location.line = csv->next_line;
    csv->is_comment = ks_is_comment(text);
    g_string_truncate(csv->texts, 0);
    size_t starts[KS_MAX_COLUMNS];
    for (csv->count = 0;; text++) {
        size_t start = csv->texts->len;
        if (!(text = take_cell(csv, text)))
            return ks_refuse_at(error, csv->location,
                                "a quote is misplaced or never closed; put the whole cell in "
                                "quotes, and double those inside it");
        if (csv->count < KS_MAX_COLUMNS) {
            starts[csv->count++] = start;
            /* What is cut stays too long for any key to take. */
            g_string_append_c(g_string_truncate(csv->texts, start + 2UL * KS_MAX_TEXT_BYTES), '\0');
        } else if (csv->texts->len > start) {
            return ks_refuse_at(error, csv->location, "more than the limit of %d columns",
                                KS_MAX_COLUMNS);
        }
        if (*text != csv->separator)
            break;
    }
    for (int i = 0; i < csv->count; i++) {
        csv->cells[i] = trim(csv->texts->str + starts[i]);
        csv->width = *csv->cells[i] ? i + 1 : csv->width;
    }
    csv->next_line++;
    csv->rest = ks_next_line(text);
    return TRUE;
}

gboolean ks_csv_next(KsCsv *csv, GError **error)
{
    csv->width = 0;
    while (csv->width == 0 && csv->rest && *csv->rest)
        read_row(csv, error);
    return csv->width > 0;
}

KsCsv *ks_csv_new(const char *text, char separator, KsLocation location)
{
    return KS_NEW(KsCsv, text, location.line, separator, g_string_new(NULL), location);
}

void ks_csv_free(KsCsv *csv)
{
    g_string_free(csv->texts, TRUE);
    g_free(csv);
}
