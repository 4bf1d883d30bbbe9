/* A results file that is being written: its contents, its journal and its lock. */
#pragma once

#include "store/contents.h"

typedef struct KsStore KsStore;

typedef enum {
    KS_STORE_CREATE,  /* refuses to overwrite results */
    KS_STORE_REPLACE, /* overwrites them when it publishes */
    KS_STORE_RESUME,  /* reads the file and the journal, where they exist */
} KsStoreMode;

/* A target that is in use or cannot be written is bad input. `warn` is kept. */
KsStore *ks_store_open(const char *path, KsStoreMode mode, void (*warn)(const char *text),
                       GError **error);

/* Deletes the journal, unless it holds something that has not been published. */
void ks_store_close(KsStore *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KsStore, ks_store_close)

KsContents *ks_store_contents(KsStore *store);

/* Where the results have gone because their place was lost; NULL while they are where asked. */
const char *ks_store_fallback_path(const KsStore *store);

/* Whether a run is writing to `path`, or was killed while it did. */
gboolean ks_store_has_journal(const char *path);

/* The first failure to write, which should stop the run; or NULL. */
const GError *ks_store_fault(const KsStore *store);

/* A run begins, lists its devices, and adds results, which are matched to a device by backend and
 * UUID. Run and results are taken, and stay in the contents even if the journal cannot be written.
 * A failed or `oom` row that is replaced goes to /attempts, unless it was not run. */
void ks_store_begin_run(KsStore *store, KsRun *run);
void ks_store_add_workloads(KsStore *store, GPtrArray *rows); /* takes them */
void ks_store_add_device(KsStore *store, const KsDevice *device);
void ks_store_add(KsStore *store, KsResult *result);

/* Takes a failed result that leaves no row. */
void ks_store_add_attempt(KsStore *store, KsResult *attempt);

/* Journals the run's row again, after a change to it. */
void ks_store_update_run(KsStore *store);

/* Copies a reading of that device. It reaches the journal with the next sync. */
void ks_store_add_reading(KsStore *store, const char *uuid, const KsReading *reading);

/* Takes back the row that has this result's key. */
void ks_store_drop(KsStore *store, const KsResult *result);

/* Makes sure that the journal is on disk: now, or else if a second has passed. If it has been
 * deleted or taken over, publishes at once and starts another. */
void ks_store_sync(KsStore *store, gboolean now);

/* Writes the HDF5 file, with its rows in the order of `cases` (may be NULL). With no `error`, a
 * failure becomes the store's fault. */
gboolean ks_store_publish(KsStore *store, const GPtrArray *cases, GError **error);
