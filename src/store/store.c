#include "store/store.h"

#include <errno.h>
#include <unistd.h>

#include "model/clock.h"
#include "model/codec.h"
#include "model/fault.h"
#include "store/files.h"
#include "store/h5.h"
#include "store/h5_table.h"
#include "store/journal.h"
#include "store/replay.h"
#include "store/target.h"

#define SYNC_INTERVAL_S 1.0

struct KsStore {
    KsTarget target;
    KsContents *contents;
    KsSampleStore samples;
    void (*warn)(const char *text);
    GHashTable *device_rows; /* 1 + the row of each device of this run; see device_key() */
    GArray *readings;        /* KsReading, not yet in the journal */
    int64_t run_row;         /* -1 until a run begins */
    gboolean replaces_file, has_moved, unpublished, unsynced;
    double synced_at_s;
    GError *fault;
};

gboolean ks_store_has_journal(const char *path)
{
    g_autofree char *journal_path = ks_journal_path_of(path);
    return g_file_test(journal_path, G_FILE_TEST_EXISTS);
}

/* Damage to its samples must show now, and not when hours of new rows are to be published. */
static gboolean read_file(KsStore *store, GError **error)
{
    const char *path = store->target.path;
    return ks_h5_read(path, store->contents, error) &&
           ks_sample_store_attach(&store->samples, path, error) &&
           (ks_sample_store_verify(&store->samples) || ks_h5_refuse_damaged(path, error));
}

static gboolean resume(KsStore *store, gboolean exists, GError **error)
{
    const KsTarget *target = &store->target;
    if (exists && !ks_journal_replaces_file(target->journal_fd) && !read_file(store, error))
        return FALSE;
    KsDamage damage;
    if (!ks_journal_replay(store->contents, &store->samples, &damage, error)) {
        g_prefix_error(error, "%s: ", target->journal_path);
        return FALSE;
    }
    if (damage.spans > 0)
        store->warn(ks_intern_printf("%s is cut short or damaged: gave up %" G_GINT64_FORMAT
                                     " bytes in %" G_GINT64_FORMAT " place%s, and kept the rest",
                                     target->journal_path, damage.bytes, damage.spans,
                                     damage.spans == 1 ? "" : "s"));
    return TRUE;
}

static gboolean take_over(KsStore *store, KsStoreMode mode, GError **error)
{
    const KsTarget *target = &store->target;
    if (ks_lock_evicted(target->lock))
        store->warn(ks_intern_printf("took over %s from %s, which was silent for %d s",
                                     target->path, ks_lock_evicted(target->lock),
                                     KS_LOCK_SILENCE_S));
    store->unpublished = lseek(target->journal_fd, 0, SEEK_END) != 0;
    gboolean exists = g_file_test(target->path, G_FILE_TEST_EXISTS);
    if (mode == KS_STORE_RESUME)
        return resume(store, exists, error);
    if (mode == KS_STORE_CREATE && (exists || store->unpublished))
        return ks_refuse(error,
                         "%s exists; go on with --resume, overwrite it with --force, or "
                         "choose another file with -o",
                         exists ? target->path : target->journal_path);
    if (ftruncate(target->journal_fd, 0) != 0)
        return ks_refuse(error, "cannot replace %s: %s", target->path, g_strerror(errno));
    store->unpublished = FALSE;
    store->replaces_file = exists;
    return TRUE;
}

KsStore *ks_store_open(const char *path, KsStoreMode mode, void (*warn)(const char *text),
                       GError **error)
{
    g_autoptr(KsStore) store =
        KS_NEW(KsStore, .contents = ks_contents_new(), .warn = warn,
               .device_rows = g_hash_table_new(g_str_hash, g_str_equal),
               .readings = g_array_new(FALSE, FALSE, sizeof(KsReading)), .run_row = -1);
    gboolean may_evict = mode != KS_STORE_CREATE || !ks_store_has_journal(path);
    gboolean opened = ks_target_open(&store->target, path, may_evict, error);
    ks_sample_store_init(&store->samples, store->target.journal_fd);
    return opened && take_over(store, mode, error) ? g_steal_pointer(&store) : NULL;
}

void ks_store_close(KsStore *store)
{
    const KsTarget *target = &store->target;
    if (!store->unpublished && !ks_target_is_lost(target))
        unlink(target->journal_path);
    ks_sample_store_clear(&store->samples);
    ks_target_clear(&store->target);
    g_array_unref(store->readings);
    g_hash_table_unref(store->device_rows);
    g_clear_error(&store->fault);
    ks_contents_free(store->contents);
    g_free(store);
}

KsContents *ks_store_contents(KsStore *store)
{
    return store->contents;
}

const char *ks_store_fallback_path(const KsStore *store)
{
    return store->has_moved ? store->target.path : NULL;
}

const GError *ks_store_fault(const KsStore *store)
{
    return store->fault;
}

static GError **first_fault(KsStore *store)
{
    return store->fault ? NULL : &store->fault;
}

/* A journal that is gone is no reason to stop: the next sync finds the results a new place. */
static void note_journal_fault(KsStore *store, int cause)
{
    if (!ks_target_is_lost(&store->target))
        ks_system_fault(first_fault(store), "cannot write %s: %s", store->target.journal_path,
                        g_strerror(cause));
}

/* Returns the record's offset, or -1. One that only half fits is taken off again, so that a full
 * disk does not read as damage. None follows a fault, since it may build on what was lost. */
static int64_t write_record(KsStore *store, GBytes *record)
{
    if (store->fault)
        return -1;
    int fd = store->target.journal_fd;
    off_t end = lseek(fd, 0, SEEK_END);
    if (ks_write_all(fd, g_bytes_get_data(record, NULL), g_bytes_get_size(record))) {
        store->unpublished = store->unsynced = TRUE;
        return end;
    }
    note_journal_fault(store, errno);
    store->unpublished |= ftruncate(fd, end) != 0;
    return -1;
}

static int64_t append(KsStore *store, KsRecordKind kind, int64_t row, GVariant *fields)
{
    g_autoptr(GBytes) record = ks_journal_encode(kind, row, fields);
    return write_record(store, record);
}

void ks_store_update_run(KsStore *store)
{
    const KsRun *run = store->contents->runs->pdata[store->run_row];
    append(store, KS_RECORD_RUN, store->run_row, ks_record_encode(&ks_run_schema, run));
}

void ks_store_begin_run(KsStore *store, KsRun *run)
{
    store->run_row = store->contents->runs->len;
    g_ptr_array_add(store->contents->runs, run);
    /* If this run is killed, resuming must not mix the old file's rows with ours. */
    if (store->replaces_file)
        append(store, KS_RECORD_REPLACE, 0, g_variant_new("a{sv}", NULL));
    ks_store_update_run(store);
    ks_store_sync(store, TRUE);
}

void ks_store_add_workloads(KsStore *store, GPtrArray *rows)
{
    append(store, KS_RECORD_WORKLOADS, store->run_row,
           ks_records_encode(&ks_workload_schema, rows));
    ks_contents_put_workloads(store->contents, store->run_row, rows);
}

/* Which cores a GPU's rank ran on, and its number in the job, do not make it another device. A new
 * driver or power limit does. */
static gboolean is_same_device(const void *known, const void *device)
{
    if (!g_str_equal(((const KsDevice *)known)->uuid, ((const KsDevice *)device)->uuid))
        return FALSE;
    KS_FOR_EACH_FIELD (field, &ks_device_schema)
        if (!g_str_equal(field->name, "cpus") && !g_str_equal(field->name, "ordinal") &&
            !ks_value_equal(ks_field_get(field, known), ks_field_get(field, device)))
            return FALSE;
    return TRUE;
}

/* A GPU has a row under each backend that found it. An empty `backend` means the last of them. */
static char *device_key(const char *backend, const char *uuid)
{
    return (char *)ks_intern_printf("%s %s", backend, uuid);
}

static int64_t device_row(const KsStore *store, const char *backend, const char *uuid)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(store->device_rows, device_key(backend, uuid))) - 1;
}

void ks_store_add_device(KsStore *store, const KsDevice *device)
{
    GPtrArray *devices = store->contents->devices;
    guint row;
    if (!g_ptr_array_find_with_equal_func(devices, device, is_same_device, &row)) {
        row = devices->len;
        g_ptr_array_add(devices, g_memdup2(device, sizeof *device));
        append(store, KS_RECORD_DEVICE, row, ks_record_encode(&ks_device_schema, device));
    }
    void *number = GUINT_TO_POINTER(row + 1);
    g_hash_table_insert(store->device_rows, device_key(device->backend, device->uuid), number);
    g_hash_table_insert(store->device_rows, device_key("", device->uuid), number);
}

static void keep_attempt(KsStore *store, KsResult *attempt)
{
    int64_t row = store->contents->attempts->len;
    ks_contents_put_attempt(store->contents, row, attempt);
    append(store, KS_RECORD_ATTEMPT, row, ks_result_encode(attempt));
}

void ks_store_add_attempt(KsStore *store, KsResult *attempt)
{
    attempt->run = store->run_row;
    attempt->device = device_row(store, attempt->spec.backend, attempt->uuid);
    keep_attempt(store, attempt);
}

/* Before the row with this result's key goes. */
static void remember_failure(KsStore *store, const KsResult *result)
{
    const KsResult *old =
        ks_contents_find(store->contents, result->spec.case_id, ks_result_device_key(result));
    if (old && ks_result_status(old) >= KS_OOM && !ks_result_was_not_run(old))
        keep_attempt(store, ks_result_copy(old));
}

void ks_store_add(KsStore *store, KsResult *result)
{
    result->run = store->run_row;
    result->device = device_row(store, result->spec.backend, result->uuid);
    remember_failure(store, result);
    ks_contents_put_result(store->contents, result);
    g_autoptr(GBytes) record = ks_journal_encode(KS_RECORD_RESULT, 0, ks_result_encode(result));
    int64_t offset = write_record(store, record);
    if (offset >= 0)
        ks_journal_release_samples(result, record, offset);
}

void ks_store_drop(KsStore *store, const KsResult *result)
{
    remember_failure(store, result);
    append(store, KS_RECORD_DROP, 0, ks_result_encode(result));
    ks_contents_drop(store->contents, result->spec.case_id, ks_result_device_key(result));
}

void ks_store_add_reading(KsStore *store, const char *uuid, const KsReading *reading)
{
    KsReading placed = *reading;
    placed.run = store->run_row;
    placed.device = device_row(store, "", uuid);
    g_array_append_val(store->readings, placed);
}

static void append_readings(KsStore *store)
{
    if (store->readings->len == 0)
        return;
    int64_t first = store->samples.reading_count;
    g_autoptr(GVariant) batch = g_variant_ref_sink(ks_readings_encode(store->readings));
    int64_t offset = append(store, KS_RECORD_READINGS, first, batch);
    if (offset < 0)
        return;
    ks_sample_store_note_readings(&store->samples, first, batch, offset);
    g_array_set_size(store->readings, 0);
}

/* Libraries are known only once a case has loaded them, so each run's list comes from its rows. */
static void list_libraries(KsContents *contents)
{
    KS_FOR_EACH (const KsResult, result, contents->results) {
        KsRun *run = result->run >= 0 ? contents->runs->pdata[result->run] : NULL;
        if (run && !strstr(run->libraries, result->library))
            run->libraries = ks_intern_printf("%s%s%s", run->libraries, *run->libraries ? "\n" : "",
                                              result->library);
    }
}

typedef struct {
    KsStore *store;
    const KsTarget *target;
} Publication;

/* Whoever takes the target over after this test deletes the unfinished file, so it never lands. */
static gboolean write_file(int fd, void *data)
{
    const Publication *to = data;
    return !ks_target_is_lost(to->target) &&
           ks_h5_write(fd, to->store->contents, &to->store->samples);
}

/* Afterwards all samples lie in the target's file. */
static gboolean publish_at(KsStore *store, const KsTarget *target, const GPtrArray *cases,
                           GError **error)
{
    GPtrArray *results = store->contents->results;
    ks_contents_tidy(store->contents, cases);
    list_libraries(store->contents);
    store->samples.lost = 0;
    if (!ks_replace_file(target->path, write_file, &(Publication){store, target}, error) ||
        !ks_sample_store_attach(&store->samples, target->path, error))
        return FALSE;
    KS_FOR_EACH (KsResult, result, results) {
        g_clear_pointer(&result->samples_s, g_free);
        result->samples_at = (KsSampleLocation){.offset = result->sample_offset};
    }
    return TRUE;
}

static void warn_of_losses(KsStore *store)
{
    if (store->samples.lost > 0)
        store->warn(ks_intern_printf("the raw samples or readings of %" G_GINT64_FORMAT
                                     " records could not be read back; the rows are whole",
                                     store->samples.lost));
}

static gboolean move_to_fallback(KsStore *store, const GPtrArray *cases, GError **error)
{
    KsTarget fallback;
    if (!ks_target_open_fallback(&fallback, &store->target))
        return ks_system_fault(error, "%s has vanished, and no other folder can be written",
                               store->target.journal_path);
    if (!publish_at(store, &fallback, cases, error)) {
        unlink(fallback.journal_path);
        ks_target_clear(&fallback);
        g_prefix_error(error, "%s has vanished; ", store->target.journal_path);
        return FALSE;
    }
    gboolean moves = !g_str_equal(fallback.path, store->target.path);
    const char *warning =
        ks_intern_printf("%s has vanished or was taken over; the results so far are saved in %s, "
                         "and the rest will be",
                         moves ? store->target.path : store->target.journal_path, fallback.path);
    ks_target_clear(&store->target);
    store->target = fallback;
    store->samples.journal_fd = fallback.journal_fd;
    store->has_moved |= moves;
    store->unpublished = store->unsynced = FALSE;
    store->warn(warning);
    warn_of_losses(store);
    return TRUE;
}

void ks_store_sync(KsStore *store, gboolean now)
{
    if (!now && ks_now_s() - store->synced_at_s < SYNC_INTERVAL_S)
        return;
    store->synced_at_s = ks_now_s();
    if (ks_target_is_lost(&store->target) && !move_to_fallback(store, NULL, first_fault(store)))
        return;
    append_readings(store);
    if (store->unsynced && fdatasync(store->target.journal_fd) != 0)
        note_journal_fault(store, errno);
    store->unsynced = FALSE;
}

gboolean ks_store_publish(KsStore *store, const GPtrArray *cases, GError **error)
{
    if (store->run_row >= 0)
        ((KsRun *)store->contents->runs->pdata[store->run_row])->finished = ks_unix_time_s();
    append_readings(store);
    error = error ? error : first_fault(store);
    if (ks_target_is_lost(&store->target))
        return move_to_fallback(store, cases, error);
    g_autoptr(GError) fault = NULL;
    if (publish_at(store, &store->target, cases, &fault)) {
        store->unpublished = ftruncate(store->target.journal_fd, 0) != 0;
        warn_of_losses(store);
        return TRUE;
    }
    if (ks_target_is_lost(&store->target)) /* while it was being written */
        return move_to_fallback(store, cases, error);
    return ks_system_fault(
        error, "%s; the journal has the results so far, so make room and go on with --resume",
        fault ? fault->message : "");
}
