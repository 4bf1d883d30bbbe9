/* Finds a shapes file's header and separator, and says which key each column is. */
#pragma once

#include "shapes/titles.h"

typedef struct {
    KsLocation location;
    char separator;
    const char *body;  /* the text after the header's line */
    GPtrArray *titles; /* as written, up to the last that is not empty */
    GPtrArray *keys;   /* for each title: its key, interned, or NULL if it is ignored */
} KsCsvHeader;

gboolean ks_csv_header_find(KsCsvHeader *header, const char *file, const char *text,
                            const KsKnownTitles *known, GError **error);
void ks_csv_header_clear(KsCsvHeader *header);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(KsCsvHeader, ks_csv_header_clear)

int ks_csv_header_position(const KsCsvHeader *header, const char *key); /* -1 for none */
