/* Splits CSV text into rows of cells, and knows the line of each. */
#pragma once

#include "keys/node.h"

#define KS_MAX_COLUMNS 1024

/* A reader, which holds the row that it read last. */
typedef struct {
    const char *rest; /* still to be read; NULL after an error */
    int next_line;
    char separator;
    GString *texts;              /* behind `cells` */
    KsLocation location;         /* where the row starts */
    char *cells[KS_MAX_COLUMNS]; /* unquoted and trimmed */
    int count;                   /* with the empty ones at its end */
    int width;                   /* without them */
    gboolean is_comment;         /* starts with #; the whole line is its one cell */
} KsCsv;

/* `location` is that of the first line. */
KsCsv *ks_csv_new(const char *text, char separator, KsLocation location);
void ks_csv_free(KsCsv *csv);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KsCsv, ks_csv_free)

/* Reads the next row that is not blank. FALSE at the end, and at an error. */
gboolean ks_csv_next(KsCsv *csv, GError **error);

/* Empty where the row has no such position. */
static inline const char *ks_csv_cell(const KsCsv *row, int position)
{
    return position >= 0 && position < row->count ? row->cells[position] : "";
}

/* The line after the one that starts at `text`, which may end in LF, CRLF or CR. */
const char *ks_next_line(const char *text);

/* These take the start of a line. The first skips its spaces and byte-order mark. */
const char *ks_line_start(const char *text);
gboolean ks_is_comment(const char *text);
