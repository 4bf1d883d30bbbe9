/* Where results go: the file's name, and its locked journal. Private to this room. */
#pragma once

#include <glib.h>

typedef struct {
    char *path, *journal_path;
    int journal_fd;
    gboolean lockable; /* FALSE where the file system has no locks */
} KsTarget;

char *ks_journal_path_of(const char *path);

/* A target that is in use or cannot be written is bad input. Clear it even then. */
gboolean ks_target_open(KsTarget *target, const char *path, GError **error);
void ks_target_clear(KsTarget *target);

/* A place for the results of `lost`, whose journal is gone: the same, if its folder is still there,
 * or else a new name in the working, home or temporary folder. */
gboolean ks_target_open_fallback(KsTarget *target, const KsTarget *lost);
