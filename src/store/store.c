#include "store/store.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model/clock.h"
#include "model/codec.h"
#include "model/fault.h"
#include "store/files.h"
#include "store/h5.h"
#include "store/journal.h"

#define SYNC_INTERVAL_S 1.0

struct KsStore {
    char *path, *journal_path;
    int journal_fd;
    KsContents *contents;
    GHashTable *device_rows; /* of this run's devices: 1 + row, by UUID */
    int64_t run_row;         /* -1 until a run begins */
    gboolean unpublished, unsynced;
    double synced_at_s;
};

/* Renaming onto a link would replace the link, and two links would get two locks. */
static char *resolve(const char *path)
{
    return g_file_test(path, G_FILE_TEST_IS_SYMLINK) && g_file_test(path, G_FILE_TEST_EXISTS)
               ? realpath(path, NULL)
               : g_strdup(path);
}

static char *journal_path_of(const char *path)
{
    g_autofree char *resolved = resolve(path);
    return g_strconcat(resolved, ".journal", NULL);
}

gboolean ks_store_has_journal(const char *path)
{
    g_autofree char *journal_path = journal_path_of(path);
    return g_file_test(journal_path, G_FILE_TEST_EXISTS);
}

static gboolean lock_journal(KsStore *store, GPtrArray *warnings, GError **error)
{
    struct stat info;
    if (!*store->path || g_str_has_suffix(store->path, "/") ||
        (stat(store->path, &info) == 0 && !S_ISREG(info.st_mode)))
        return ks_refuse(error, "cannot write results to \"%s\": it is not a plain file",
                         store->path);
    gboolean lockable = FALSE;
    store->journal_fd = ks_open_locked(store->journal_path, &lockable);
    if (store->journal_fd < 0 && errno == EWOULDBLOCK)
        return ks_refuse(error,
                         "%s is in use by another ksweep; wait for it, or choose another file",
                         store->path);
    if (store->journal_fd < 0)
        return ks_refuse(error, "cannot write %s: %s", store->journal_path, g_strerror(errno));
    if (!lockable)
        g_ptr_array_add(warnings, g_strdup_printf("the file system has no locks, so nothing keeps "
                                                  "a second ksweep from writing %s",
                                                  store->path));
    store->unpublished = lseek(store->journal_fd, 0, SEEK_END) != 0;
    return TRUE;
}

static gboolean replay_journal(KsStore *store, GPtrArray *warnings, GError **error)
{
    g_autoptr(GMappedFile) journal = g_mapped_file_new_from_fd(store->journal_fd, FALSE, error);
    KsDamage damage;
    if (!journal ||
        !ks_journal_replay((const guint8 *)g_mapped_file_get_contents(journal),
                           g_mapped_file_get_length(journal), store->contents, &damage, error)) {
        g_prefix_error(error, "%s: ", store->journal_path);
        return FALSE;
    }
    if (damage.places > 0)
        g_ptr_array_add(warnings,
                        g_strdup_printf("%s is cut short or damaged: gave up %" G_GINT64_FORMAT
                                        " bytes in %" G_GINT64_FORMAT " place%s, and kept the rest",
                                        store->journal_path, damage.bytes, damage.places,
                                        damage.places == 1 ? "" : "s"));
    return TRUE;
}

static gboolean take_over(KsStore *store, KsStoreMode mode, GPtrArray *warnings, GError **error)
{
    gboolean exists = g_file_test(store->path, G_FILE_TEST_EXISTS);
    if (mode == KS_STORE_RESUME)
        return (!exists || ks_h5_read(store->path, store->contents, error)) &&
               replay_journal(store, warnings, error);
    if (mode == KS_STORE_CREATE && (exists || store->unpublished))
        return ks_refuse(error,
                         "%s exists; go on with --resume, overwrite it with --force, or "
                         "choose another file with -o",
                         exists ? store->path : store->journal_path);
    /* The old file goes now: if this run is killed, resuming must not mix its rows with ours. */
    if ((exists && unlink(store->path) != 0) || ftruncate(store->journal_fd, 0) != 0)
        return ks_refuse(error, "cannot replace %s: %s", store->path, g_strerror(errno));
    store->unpublished = FALSE;
    return TRUE;
}

KsStore *ks_store_open(const char *path, KsStoreMode mode, GPtrArray *warnings, GError **error)
{
    g_autoptr(KsStore) store = g_new(KsStore, 1);
    *store = (KsStore){.path = resolve(path),
                       .journal_path = journal_path_of(path),
                       .journal_fd = -1,
                       .contents = ks_contents_new(),
                       .device_rows = g_hash_table_new(g_str_hash, g_str_equal),
                       .run_row = -1};
    if (!lock_journal(store, warnings, error) || !take_over(store, mode, warnings, error))
        return NULL;
    return g_steal_pointer(&store);
}

void ks_store_close(KsStore *store)
{
    if (store->journal_fd >= 0) {
        if (!store->unpublished)
            unlink(store->journal_path);
        close(store->journal_fd);
    }
    g_hash_table_unref(store->device_rows);
    ks_contents_free(store->contents);
    g_free(store->journal_path);
    g_free(store->path);
    g_free(store);
}

KsContents *ks_store_contents(KsStore *store)
{
    return store->contents;
}

static gboolean journal_fault(KsStore *store, GError **error)
{
    return ks_system_fault(error, "cannot write %s: %s", store->journal_path, g_strerror(errno));
}

/* A record that only half fits is taken off again, so that a full disk does not read as damage. */
static gboolean append(KsStore *store, KsRecordKind kind, int64_t row, GVariant *fields,
                       GError **error)
{
    g_autoptr(GBytes) record = ks_journal_encode(kind, row, fields);
    off_t end = lseek(store->journal_fd, 0, SEEK_END);
    if (!ks_write_all(store->journal_fd, record)) {
        journal_fault(store, error);
        store->unpublished |= ftruncate(store->journal_fd, end) != 0;
        return FALSE;
    }
    store->unpublished = store->unsynced = TRUE;
    return TRUE;
}

gboolean ks_store_begin_run(KsStore *store, KsRun *run, GError **error)
{
    store->run_row = store->contents->runs->len;
    g_ptr_array_add(store->contents->runs, run);
    return append(store, KS_RECORD_RUN, store->run_row, ks_record_encode(&ks_run_schema, run),
                  error) &&
           ks_store_sync(store, TRUE, error);
}

/* Which cores a GPU's rank ran on, and its number in the job, do not make it another device. */
static gboolean is_unchanged(const KsDevice *known, const KsDevice *device)
{
    KsDevice now = *device;
    now.cpus = known->cpus;
    now.ordinal = known->ordinal;
    for (int i = 0; i < ks_device_schema.count; i++)
        if (!ks_value_equal(ks_field_get(&ks_device_schema.fields[i], known),
                            ks_field_get(&ks_device_schema.fields[i], &now)))
            return FALSE;
    return TRUE;
}

/* A device keeps its row from run to run, unless its driver, say, or its power limit has changed.
 */
gboolean ks_store_add_device(KsStore *store, const KsDevice *device, GError **error)
{
    GPtrArray *devices = store->contents->devices;
    guint row = 0;
    while (row < devices->len && !is_unchanged(devices->pdata[row], device))
        row++;
    g_hash_table_insert(store->device_rows, (char *)device->uuid, GUINT_TO_POINTER(row + 1));
    if (row < devices->len)
        return TRUE;
    g_ptr_array_add(devices, g_memdup2(device, sizeof *device));
    return append(store, KS_RECORD_DEVICE, row, ks_record_encode(&ks_device_schema, device), error);
}

gboolean ks_store_add(KsStore *store, KsResult *result, GError **error)
{
    result->run = store->run_row;
    result->device = GPOINTER_TO_INT(g_hash_table_lookup(store->device_rows, result->uuid)) - 1;
    ks_contents_put_result(store->contents, result);
    return append(store, KS_RECORD_RESULT, 0, ks_result_encode(result), error);
}

gboolean ks_store_drop(KsStore *store, const KsResult *result, GError **error)
{
    ks_contents_drop(store->contents, result->spec.case_id, ks_result_place(result));
    return append(store, KS_RECORD_DROP, 0, ks_result_encode(result), error);
}

gboolean ks_store_sync(KsStore *store, gboolean now, GError **error)
{
    if (!store->unsynced || (!now && ks_now_s() - store->synced_at_s < SYNC_INTERVAL_S))
        return TRUE;
    store->unsynced = FALSE;
    store->synced_at_s = ks_now_s();
    return fdatasync(store->journal_fd) == 0 || journal_fault(store, error);
}

/* Libraries are known only once a case has loaded them, so each run's list comes from its rows. */
static void list_libraries(KsContents *contents)
{
    for (guint i = 0; i < contents->results->len; i++) {
        const KsResult *result = contents->results->pdata[i];
        KsRun *run = result->run >= 0 ? contents->runs->pdata[result->run] : NULL;
        if (run && !strstr(run->libraries, result->library))
            run->libraries = ks_intern_printf("%s%s%s", run->libraries, *run->libraries ? "\n" : "",
                                              result->library);
    }
}

gboolean ks_store_publish(KsStore *store, const GPtrArray *cases, GError **error)
{
    KsContents *contents = store->contents;
    ks_contents_tidy(contents, cases);
    list_libraries(contents);
    if (store->run_row >= 0)
        ((KsRun *)contents->runs->pdata[store->run_row])->finished = ks_unix_time_s();
    g_autoptr(GBytes) image = ks_h5_encode(contents, error);
    if (!image || !ks_replace_file(store->path, image, error))
        return FALSE;
    store->unpublished = ftruncate(store->journal_fd, 0) != 0;
    return TRUE;
}
