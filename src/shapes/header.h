/* Finds a shapes file's header and separator, and says which key each column is. */
#pragma once

#include "shapes/csv.h"
#include "shapes/titles.h"

typedef struct {
    KsKnownTitles known;
    KsCsv *titles;                    /* the header's row, with its location and separator */
    const char *body;                 /* the text after it */
    const char *keys[KS_MAX_COLUMNS]; /* for each title: its key, interned, or NULL for none */
} KsHeader;

/* The keys are those of `ops`. Clear `header` even on failure. */
gboolean ks_header_find(KsHeader *header, const char *file, const char *text, const GPtrArray *ops,
                        const KsLayer *renames, GError **error);
void ks_header_clear(KsHeader *header);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(KsHeader, ks_header_clear)

int ks_header_position(const KsHeader *header, const char *key); /* -1 for none */
