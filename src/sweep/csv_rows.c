#include "sweep/csv_rows.h"

#include <csv.h>
#include <string.h>

#define NO_BREAK_SPACE "\u00a0"
#define BYTE_ORDER_MARK "\ufeff"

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

static gboolean cut_rows(Cutter *cutter, const char *text, KsPlace place, KsCsvVisit visit,
                         void *context, GError **error)
{
    KsCsvRow *row = &cutter->row;
    while (*text) {
        if (g_str_has_prefix(text, BYTE_ORDER_MARK)) /* also where files were joined */
            text += strlen(BYTE_ORDER_MARK);
        text += strspn(text, " ");
        row->place = place;
        row->count = row->width = 0;
        row->is_comment = *text == '#';
        g_string_truncate(cutter->texts, 0);
        cutter->complete = FALSE;
        if (strchr("#\r\n", *text)) {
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
