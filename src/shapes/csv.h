/* Cuts CSV text into rows of cells, and knows the line of each. */
#pragma once

#include "keys/node.h"

#define KS_MAX_COLUMNS 1024

typedef struct {
    KsLocation location;         /* where the row starts */
    char *cells[KS_MAX_COLUMNS]; /* unquoted and trimmed; they last until the next row */
    int count;                   /* with the empty ones at its end */
    int width;                   /* without them */
    gboolean is_comment;         /* starts with #; the whole line is its one cell */
} KsCsvRow;

/* Empty where the row has no such position. */
static inline const char *ks_csv_cell(const KsCsvRow *row, int position)
{
    return position >= 0 && position < row->count ? row->cells[position] : "";
}

typedef gboolean (*KsCsvVisit)(const KsCsvRow *row, void *context, GError **error);

/* The line after the one that starts at `text`, which may end in LF, CRLF or CR. */
const char *ks_next_line(const char *text);

/* These take the start of a line. The first skips its spaces and byte-order mark. */
const char *ks_line_start(const char *text);
gboolean ks_is_comment(const char *text);

/* Visits each row that is not blank. `location` is that of the first line. */
gboolean ks_csv_each_row(const char *text, char separator, KsLocation location, KsCsvVisit visit,
                         void *context, GError **error);
