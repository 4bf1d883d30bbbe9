#include "store/lock.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model/clock.h"
#include "model/fault.h"
#include "model/value.h"

#define LOOK_INTERVAL_US 100000
#define START_TIME_FIELD 19 /* of /proc/PID/stat, counted from the state */
#define MAX_TRIES 10

/* An entry's name has these parts, between commas. HOST and PID_SPACE say where a PID holds. */
enum { RENEWALS, PID, START_TIME, PID_SPACE, HOST, PARTS };

struct KsLock {
    char *folder, *owner; /* the parts from PID on */
    const char *evicted;
    gint64 renewals;
    GMutex renewing;
    GThread *thread;
    GAsyncQueue *stop_request;
};

/* The parts from PID on, for a process here. Its START_TIME is empty once it has ended. */
static char *describe_process(int pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/stat", pid), *status = NULL, *boot = NULL;
    const char *state =
        g_file_get_contents(path, &status, NULL, NULL) ? strrchr(status, ')') : NULL;
    g_auto(GStrv) fields = g_strsplit(state ? state + 2 : "Z", " ", -1);
    struct stat space = {0};
    stat("/proc/self/ns/pid", &space);
    g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot, NULL, NULL);
    return g_strdup_printf("%d,%s,%.36s-%ju,%s", pid,
                           *fields[0] == 'Z' ? "" : fields[START_TIME_FIELD], boot ? boot : "",
                           (uintmax_t)space.st_ino, g_get_host_name());
}

static char *entry_path(const KsLock *lock, const char *folder, gint64 renewals)
{
    return g_strdup_printf("%s/%" G_GINT64_FORMAT ",%s", folder, renewals, lock->owner);
}

/* NFS can report a failure for a rename that it had to send twice. */
static gboolean move(const char *from, const char *to)
{
    if (rename(from, to) == 0)
        return TRUE;
    int cause = errno;
    gboolean has_moved = access(to, F_OK) == 0;
    errno = cause;
    return has_moved;
}

gboolean ks_lock_renew(KsLock *lock)
{
    g_autoptr(GMutexLocker) G_GNUC_UNUSED locker = g_mutex_locker_new(&lock->renewing);
    g_autofree char *from = entry_path(lock, lock->folder, lock->renewals),
                    *to = entry_path(lock, lock->folder, lock->renewals + 1);
    gboolean has_moved = move(from, to);
    lock->renewals += has_moved;
    return has_moved || (errno != ENOENT && errno != ESTALE); /* a full disk takes no lock away */
}

static void *keep_renewing(void *data)
{
    KsLock *lock = data;
    while (!g_async_queue_timeout_pop(lock->stop_request, G_USEC_PER_SEC))
        ks_lock_renew(lock);
    return NULL;
}

/* The folder arrives with its entry, so that it is empty only when it is free. FALSE leaves the
 * cause in errno. */
static gboolean create(const KsLock *lock)
{
    g_autofree char *draft = g_strconcat(lock->folder, "-XXXXXX", NULL);
    if (!g_mkdtemp_full(draft, 0777))
        return FALSE;
    g_autofree char *entry = entry_path(lock, draft, 0);
    gboolean created = mkdir(entry, 0777) == 0 && rename(draft, lock->folder) == 0;
    int cause = errno;
    rmdir(entry);
    rmdir(draft);
    errno = cause;
    return created;
}

static char *read_entry(const KsLock *lock)
{
    g_autoptr(GDir) dir = g_dir_open(lock->folder, 0, NULL);
    return dir ? g_strdup(g_dir_read_name(dir)) : NULL;
}

typedef enum { ALIVE, ENDED, SILENT } HolderState;

static HolderState watch(const KsLock *lock, const char *entry)
{
    for (double start_s = ks_now_s(); ks_now_s() - start_s < KS_LOCK_SILENCE_S;) {
        g_usleep(LOOK_INTERVAL_US);
        g_autofree char *now = read_entry(lock);
        if (g_strcmp0(now, entry) != 0)
            return now ? ALIVE : ENDED;
    }
    return SILENT;
}

/* /proc can hide another user's process, which is then watched like one on another host. */
static HolderState holder_state(const KsLock *lock, const char *entry, char **holder)
{
    int pid = atoi(holder[PID]);
    g_autofree char *described = describe_process(pid);
    g_auto(GStrv) here = g_strsplit(ks_intern_printf(",%s", described), ",", PARTS);
    if (!g_strv_equal((const char **)here + PID_SPACE, (const char **)holder + PID_SPACE) ||
        (!*here[START_TIME] && kill(pid, 0) != 0 && errno == EPERM))
        return watch(lock, entry);
    return g_str_equal(here[START_TIME], holder[START_TIME]) ? ALIVE : ENDED;
}

/* FALSE without an error if the lock has changed hands meanwhile. */
static gboolean take_from(KsLock *lock, const char *entry, const char *path, gboolean may_evict,
                          GError **error)
{
    g_auto(GStrv) holder = g_strsplit(entry, ",", PARTS);
    if (g_strv_length(holder) < PARTS)
        return ks_refuse(error, "cannot lock %s: %s/%s is not ksweep's; move it away", path,
                         lock->folder, entry);
    const char *who = ks_intern_printf("process %s on %s", holder[PID], holder[HOST]);
    HolderState state = holder_state(lock, entry, holder);
    if (state == ALIVE)
        return ks_refuse(error,
                         "%s is in use by another ksweep (%s); wait for it, or choose another file",
                         path, who);
    if (state == SILENT && !may_evict)
        return ks_refuse(error,
                         "%s was begun by a ksweep that has gone silent (%s); go on with --resume, "
                         "overwrite it with --force, or choose another file with -o",
                         path, who);
    g_autofree char *from = g_build_filename(lock->folder, entry, NULL),
                    *to = entry_path(lock, lock->folder, 0);
    if (!move(from, to))
        return errno != ENOENT && errno != ESTALE &&
               ks_refuse(error, "cannot write %s: %s", lock->folder, g_strerror(errno));
    lock->evicted = state == SILENT ? who : NULL;
    return TRUE;
}

static gboolean take(KsLock *lock, const char *path, gboolean may_evict, GError **error)
{
    int cause = 0;
    for (int tries = 0; tries < MAX_TRIES; tries++) {
        g_autoptr(GError) refusal = NULL;
        g_autofree char *entry = read_entry(lock);
        if (!entry)
            rmdir(lock->folder); /* not every file system renames onto an empty folder */
        if (entry ? take_from(lock, entry, path, may_evict, &refusal) : create(lock))
            return TRUE;
        cause = errno;
        if (refusal) {
            g_propagate_error(error, g_steal_pointer(&refusal));
            return FALSE;
        }
    }
    return ks_refuse(error, "cannot write %s: %s", path, g_strerror(cause));
}

static void lock_free(KsLock *lock)
{
    g_async_queue_unref(lock->stop_request);
    g_mutex_clear(&lock->renewing);
    g_free(lock->owner);
    g_free(lock->folder);
    g_free(lock);
}

KsLock *ks_lock_take(const char *path, gboolean may_evict, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(path), *name = g_path_get_basename(path);
    KsLock *lock = KS_NEW(KsLock, g_strdup_printf("%s/.%s.lock", parent, name),
                          describe_process(getpid()), .stop_request = g_async_queue_new());
    g_mutex_init(&lock->renewing);
    if (!take(lock, path, may_evict, error)) {
        lock_free(lock);
        return NULL;
    }
    sigset_t all, before; /* signals are for the thread that waits for them */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    lock->thread = g_thread_new("lock", keep_renewing, lock);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return lock;
}

void ks_lock_release(KsLock *lock)
{
    g_async_queue_push(lock->stop_request, lock);
    g_thread_join(lock->thread);
    g_autofree char *entry = entry_path(lock, lock->folder, lock->renewals);
    rmdir(entry);
    rmdir(lock->folder);
    lock_free(lock);
}

const char *ks_lock_evicted(const KsLock *lock)
{
    return lock->evicted;
}
