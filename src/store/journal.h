/* The journal's format: records that each stand alone, so that damage costs only what it hits.
 * docs/results.md gives the layout. */
#pragma once

#include "store/contents.h"

typedef enum {
    KS_RECORD_RESULT = 'r',
    KS_RECORD_DROP = 'x', /* takes back the row with this result's key */
    KS_RECORD_DEVICE = 'd',
    KS_RECORD_RUN = 'u',
} KsRecordKind;

/* One record's bytes. `row` numbers a device or a run. Consumes floating `fields`. */
GBytes *ks_journal_encode(KsRecordKind kind, int64_t row, GVariant *fields);

typedef struct {
    int64_t places, bytes; /* that were passed over */
} KsDamage;

/* Applies every sound record to `contents`. Fails only on one from a newer format. */
gboolean ks_journal_replay(const guint8 *data, size_t size, KsContents *contents, KsDamage *damage,
                           GError **error);
