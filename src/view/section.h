/* The frame of a table for people: one section for each sweep and op, with what its rows share in
 * a caption, and a column for each thing that tells them apart. */
#pragma once

#include "model/columns.h"
#include "view/layout.h"

/* Arrays of the records (KsCase or KsResult) that share their op and sweep. */
GPtrArray *ks_sections_split(const GPtrArray *records);

typedef struct {
    GArray *keys;     /* KsColumn */
    KsLayout *layout; /* has the keys' columns; the caller adds the rest */
} KsSection;

/* Prints the caption. `rows` are at least one, of `schema`. `by` names a column that the caller
 * sets side by side, or is NULL. */
void ks_section_begin(KsSection *section, const KsSchema *schema, const GPtrArray *rows,
                      const char *by);

/* Starts a row of the layout with this record's keys. */
void ks_section_add_keys(KsSection *section, const void *record);

/* Prints the layout, and frees it. */
void ks_section_end(KsSection *section);
