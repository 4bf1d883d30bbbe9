/* The journal's format: records that each stand alone, so that damage costs only what it hits.
 * docs/results.md gives the layout. */
#pragma once

#include "model/records.h"

typedef enum {
    KS_RECORD_RESULT = 'r',
    KS_RECORD_DROP = 'x', /* takes back the row with this result's key */
    KS_RECORD_ATTEMPT = 'a',
    KS_RECORD_DEVICE = 'd',
    KS_RECORD_RUN = 'u',
    KS_RECORD_WORKLOADS = 'w', /* all of one run, so that damage cannot leave a part of them */
    KS_RECORD_READINGS = 's',
    KS_RECORD_REPLACE = 'n', /* comes first, where the file beside the journal is to be replaced */
} KsRecordKind;

/* One record's bytes. `row` is its number in its table, but for results. Consumes floating
 * `fields`. */
GBytes *ks_journal_encode(KsRecordKind kind, int64_t row, GVariant *fields);

/* Frees a result's samples, and notes where they lie in its `record`, which is at `offset`. */
void ks_journal_release_samples(KsResult *result, GBytes *record, int64_t offset);
gboolean ks_journal_samples(int fd, const KsResult *result, double *samples_s);

typedef struct {
    int fd;
    int64_t size;
    GByteArray *window;
    int64_t window_at;
} KsJournalReader;

KsJournalReader ks_journal_reader_new(int fd);
void ks_journal_reader_clear(KsJournalReader *reader);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(KsJournalReader, ks_journal_reader_clear)

typedef struct {
    guint8 version, kind;
    gint64 row;
    GVariant *fields;
    GBytes *bytes; /* all of it */
} KsRecord;

/* FALSE unless a sound record starts at `offset`. */
gboolean ks_journal_read(KsJournalReader *reader, int64_t offset, KsRecord *record);
void ks_record_clear(KsRecord *record);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(KsRecord, ks_record_clear)
