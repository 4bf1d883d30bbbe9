#include "store/target.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model/fault.h"
#include "store/files.h"

#define JOURNAL ".journal"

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
    return g_strconcat(resolved, JOURNAL, NULL);
}

static int open_journal(const KsTarget *target)
{
    return open(target->journal_path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
}

static gboolean copy_journal(int fd, void *data)
{
    const KsTarget *target = data;
    char block[1 << 16];
    ssize_t count;
    while ((count = read(target->journal_fd, block, sizeof block)) > 0)
        if (!ks_write_all(fd, block, count))
            return FALSE;
    return count == 0;
}

/* An evicted holder may wake in the middle of a write. It then has a journal without a name. */
static gboolean replace_journal(KsTarget *target, GError **error)
{
    if (!ks_replace_file(target->journal_path, copy_journal, target, error))
        return FALSE;
    close(target->journal_fd);
    target->journal_fd = open_journal(target);
    return TRUE;
}

gboolean ks_target_open(KsTarget *target, const char *path, gboolean may_evict, GError **error)
{
    *target = (KsTarget){resolve(path), ks_journal_path_of(path), -1};
    struct stat info;
    if (!*target->path || g_str_has_suffix(target->path, "/") ||
        (stat(target->path, &info) == 0 && !S_ISREG(info.st_mode)))
        return ks_refuse(error, "cannot write results to \"%s\": it is not a plain file",
                         target->path);
    if (g_str_has_suffix(target->path, JOURNAL))
        return ks_refuse(
            error, "%s is the name of a journal; give that of its results file, without " JOURNAL,
            target->path);
    target->lock = ks_lock_take(target->path, may_evict, error);
    if (!target->lock)
        return FALSE;
    ks_remove_unfinished(target->path);
    ks_remove_unfinished(target->journal_path);
    target->journal_fd = open_journal(target);
    if (target->journal_fd >= 0 && ks_lock_evicted(target->lock) &&
        !replace_journal(target, error)) {
        close(target->journal_fd);
        target->journal_fd = -1;
        return FALSE;
    }
    if (target->journal_fd < 0)
        return ks_refuse(error, "cannot write %s: %s", target->journal_path, g_strerror(errno));
    return TRUE;
}

void ks_target_clear(KsTarget *target)
{
    if (target->journal_fd >= 0)
        close(target->journal_fd);
    g_clear_pointer(&target->lock, ks_lock_release);
    g_free(target->journal_path);
    g_free(target->path);
}

gboolean ks_target_is_lost(const KsTarget *target)
{
    return !target->lock || !ks_lock_renew(target->lock) ||
           !ks_is_still_at(target->journal_fd, target->journal_path);
}

/* A journal with anything in it is someone else's. */
static gboolean open_unused(KsTarget *target, const char *path)
{
    if (ks_target_open(target, path, FALSE, NULL) && lseek(target->journal_fd, 0, SEEK_END) == 0)
        return TRUE;
    ks_target_clear(target);
    return FALSE;
}

gboolean ks_target_open_fallback(KsTarget *target, KsTarget *lost)
{
    gboolean is_own = lost->lock && ks_lock_renew(lost->lock);
    g_clear_pointer(&lost->lock, ks_lock_release);
    if ((is_own || !g_file_test(lost->path, G_FILE_TEST_EXISTS)) && open_unused(target, lost->path))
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
