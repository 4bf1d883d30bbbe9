#include "store/target.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model/fault.h"
#include "store/files.h"

/* Renaming onto a link would replace the link, and two links would get two locks. */
static char *resolve(const char *path)
{
    return g_file_test(path, G_FILE_TEST_IS_SYMLINK) && g_file_test(path, G_FILE_TEST_EXISTS)
               ? realpath(path, NULL)
               : g_strdup(path);
}

char *ks_journal_path_of(const char *path)
{
    g_autofree char *resolved = resolve(path);
    return g_strconcat(resolved, ".journal", NULL);
}

gboolean ks_target_open(KsTarget *target, const char *path, GError **error)
{
    *target = (KsTarget){resolve(path), ks_journal_path_of(path), -1};
    struct stat info;
    if (!*target->path || g_str_has_suffix(target->path, "/") ||
        (stat(target->path, &info) == 0 && !S_ISREG(info.st_mode)))
        return ks_refuse(error, "cannot write results to \"%s\": it is not a plain file",
                         target->path);
    target->journal_fd = ks_open_locked(target->journal_path, &target->lockable);
    if (target->journal_fd < 0 && errno == EWOULDBLOCK)
        return ks_refuse(error,
                         "%s is in use by another ksweep; wait for it, or choose another file",
                         target->path);
    if (target->journal_fd < 0)
        return ks_refuse(error, "cannot write %s: %s", target->journal_path, g_strerror(errno));
    return TRUE;
}

void ks_target_clear(KsTarget *target)
{
    if (target->journal_fd >= 0)
        close(target->journal_fd);
    g_free(target->journal_path);
    g_free(target->path);
}

/* A journal with anything in it is someone else's. */
static gboolean open_unused(KsTarget *target, const char *path)
{
    if (ks_target_open(target, path, NULL) && lseek(target->journal_fd, 0, SEEK_END) == 0)
        return TRUE;
    ks_target_clear(target);
    return FALSE;
}

gboolean ks_target_open_fallback(KsTarget *target, const KsTarget *lost)
{
    if (open_unused(target, lost->path))
        return TRUE;
    g_autofree char *name = g_path_get_basename(lost->path);
    g_autofree char *here = realpath(".", NULL);
    const char *folders[] = {here, g_get_home_dir(), g_get_tmp_dir()};
    for (size_t i = !here; i < G_N_ELEMENTS(folders); i++) {
        g_autofree char *path =
            g_strdup_printf("%s/rescued-%08x-%s", folders[i], g_random_int(), name);
        if (open_unused(target, path))
            return TRUE;
    }
    return FALSE;
}
