/* Brings a file's contents up to date from its journal. */
#pragma once

#include "store/sample_store.h"

typedef struct {
    int64_t spans, bytes; /* that were passed over */
} KsDamage;

/* Applies every sound record of the journal of `samples`. Fails only on one from a newer format. */
gboolean ks_journal_replay(KsContents *contents, KsSampleStore *samples, KsDamage *damage,
                           GError **error);

/* Whether the journal is that of a run which replaces the file beside it. */
gboolean ks_journal_replaces_file(int fd);
