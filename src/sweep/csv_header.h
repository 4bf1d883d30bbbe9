/* Finds a shapes file's header and separator, and says which key each column is. */
#pragma once

#include "sweep/node.h"

typedef struct {
    KsPlace place;
    char separator;
    const char *body;  /* the text after the header's line */
    GPtrArray *titles; /* as written, up to the last that is not empty */
    GPtrArray *keys;   /* for each title: its key, interned, or NULL if it is ignored */
} KsCsvHeader;

/* Refuses a column that looks like a misspelt parameter of `ops`, and warns of unrelated ones. */
gboolean ks_csv_header_find(KsCsvHeader *header, const char *file, const char *text,
                            const GPtrArray *ops, GPtrArray *warnings, GError **error);
void ks_csv_header_clear(KsCsvHeader *header);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(KsCsvHeader, ks_csv_header_clear)
