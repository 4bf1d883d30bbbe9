#include "store/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model/fault.h"

#define UNFINISHED ".ksweep-unfinished-"

gboolean ks_is_still_at(int fd, const char *path)
{
    struct stat held, named;
    return fstat(fd, &held) == 0 && stat(path, &named) == 0 && held.st_ino == named.st_ino;
}

gboolean ks_write_all(int fd, const void *data, size_t size)
{
    for (size_t written = 0; written < size;) {
        ssize_t count = write(fd, (const char *)data + written, size - written);
        if (count < 0 && errno != EINTR)
            return FALSE;
        written += MAX(count, 0);
    }
    return TRUE;
}

gboolean ks_read_at(int fd, int64_t offset, void *data, size_t size)
{
    for (size_t got = 0; got < size;) {
        ssize_t count = pread(fd, (char *)data + got, size - got, offset + (int64_t)got);
        if (count == 0 || (count < 0 && errno != EINTR))
            return FALSE;
        got += MAX(count, 0);
    }
    return TRUE;
}

void ks_remove_unfinished(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path), *name = g_path_get_basename(path);
    g_autofree char *prefix = g_strconcat(name, UNFINISHED, NULL);
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
    for (const char *entry; dir && (entry = g_dir_read_name(dir));) {
        if (g_str_has_prefix(entry, prefix)) {
            g_autofree char *stale = g_build_filename(folder, entry, NULL);
            unlink(stale);
        }
    }
}

/* Without this, a power cut could keep the journal's deletion and lose the rename. */
static void sync_folder(const char *folder)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0) {
        fsync(fd);
        close(fd);
    }
}

gboolean ks_replace_file(const char *path, gboolean (*write)(int fd, void *data), void *data,
                         GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *unfinished = g_strconcat(path, UNFINISHED "XXXXXX", NULL);
    int fd = g_mkstemp_full(unfinished, O_RDWR | O_CLOEXEC, 0666);
    struct stat old;
    if (fd >= 0 && stat(path, &old) == 0)
        fchmod(fd, old.st_mode & 0777);
    gboolean done = fd >= 0 && write(fd, data) && fsync(fd) == 0;
    int cause = errno;
    if (fd >= 0 && (close(fd) != 0 || (done && rename(unfinished, path) != 0))) {
        cause = errno;
        done = FALSE;
    }
    if (!done) {
        unlink(unfinished);
        return ks_system_fault(error, "cannot write %s: %s", path, g_strerror(cause));
    }
    sync_folder(folder);
    return TRUE;
}
