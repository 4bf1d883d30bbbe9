/* The file operations that keep results safe from a kill, a full disk and a second writer. */
#pragma once

#include <glib.h>

/* Opens or creates `path` for appending, with a lock that ends with the process. `lockable` is
 * FALSE where the file system has no locks. Returns -1 on error, EWOULDBLOCK if it is taken. */
int ks_open_locked(const char *path, gboolean *lockable);

/* FALSE leaves the cause in errno. */
gboolean ks_write_all(int fd, GBytes *bytes);

/* Writes under a unique name beside `path`, syncs, and renames into place. Call it with the lock
 * held, since it also removes what a killed writer left half done. */
gboolean ks_replace_file(const char *path, GBytes *bytes, GError **error);
