/* Where results go: the file's name, its lock and its journal. Private to this room. */
#pragma once

#include "store/lock.h"

typedef struct {
    char *path, *journal_path;
    int journal_fd;
    KsLock *lock;
} KsTarget;

char *ks_journal_path_of(const char *path);

/* A target that is in use or cannot be written is bad input. Clear it even then. `may_evict` is as
 * for ks_lock_take. */
gboolean ks_target_open(KsTarget *target, const char *path, gboolean may_evict, GError **error);
void ks_target_clear(KsTarget *target);

/* Whether its journal has vanished, or another ksweep has taken it over. */
gboolean ks_target_is_lost(const KsTarget *target);

/* A place for the results of `lost`, whose lock it releases: the same, if that overwrites nothing
 * of another's, or else a new name in the working, home or temporary folder. */
gboolean ks_target_open_fallback(KsTarget *target, KsTarget *lost);
