/* Writes and reads the bytes of a GVariant a{sv} directly. GVariant's own calls allocate several
 * objects for each entry, which for a result takes rank 0 three times as long as all else. */
#pragma once

#include <glib.h>

typedef struct {
    const char *name;
    char type[8]; /* as GVariant spells it; empty if it is longer */
    const char *data;
    size_t size;
} KsDictEntry;

typedef struct {
    GString *bytes;
    GArray *ends; /* of the entries so far */
} KsDictWriter;

KsDictWriter ks_dict_begin(void);
void ks_dict_add(KsDictWriter *writer, const KsDictEntry *entry);
GVariant *ks_dict_end(KsDictWriter *writer); /* floating */

typedef struct {
    const char *data;
    size_t size, ends_at, next_end_at, next_entry_at;
} KsDictReader;

/* The bytes may be anything. Reading ends at the first entry that is not sound. */
KsDictReader ks_dict_read(const void *data, size_t size);
gboolean ks_dict_next(KsDictReader *reader, KsDictEntry *entry);
