/* The file operations that keep results safe from a kill, a full disk and a second writer. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Opens or creates `path` for appending, with a lock that ends with the process. `lockable` is
 * FALSE where the file system has no locks. Returns -1 on error, EWOULDBLOCK if it is taken. */
int ks_open_locked(const char *path, gboolean *lockable);

/* Whether a lock on `path` holds on this host only, as Lustre and NFS can be mounted. `mounts` is a
 * table such as /proc/self/mounts. */
gboolean ks_lock_is_local(const char *path, const char *mounts);

/* FALSE leaves the cause in errno. */
gboolean ks_write_all(int fd, const void *data, size_t size);

/* FALSE unless all of it is there. */
gboolean ks_read_at(int fd, int64_t offset, void *data, size_t size);

/* Whether `path` still leads to the open file. */
gboolean ks_is_still_at(int fd, const char *path);

/* Writes under a unique name beside `path`, syncs, and renames into place. Call it with the lock
 * held, since it also removes what a killed writer left half done. `write` leaves the cause of a
 * failure in errno. */
gboolean ks_replace_file(const char *path, gboolean (*write)(int fd, void *data), void *data,
                         GError **error);
