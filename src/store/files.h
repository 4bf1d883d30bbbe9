/* The file operations that keep results safe from a kill and a full disk. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* FALSE leaves the cause in errno. */
gboolean ks_write_all(int fd, const void *data, size_t size);

/* FALSE unless all of it is there. */
gboolean ks_read_at(int fd, int64_t offset, void *data, size_t size);

/* Whether `path` still leads to the open file. */
gboolean ks_is_still_at(int fd, const char *path);

/* Writes under a unique name beside `path`, syncs, and renames into place. `write` leaves the cause
 * of a failure in errno. */
gboolean ks_replace_file(const char *path, gboolean (*write)(int fd, void *data), void *data,
                         GError **error);

/* Deletes what ks_replace_file has left half done. A writer that is still at it then fails. */
void ks_remove_unfinished(const char *path);
