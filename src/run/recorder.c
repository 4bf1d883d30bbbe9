#include "run/recorder.h"

#include "model/fault.h"
#include "model/sets.h"
#include "run/provenance.h"
#include "run/results_file.h"
#include "run/verdict.h"
#include "store/config_changes.h"
#include "view/say.h"

/* A job can be killed from outside, so a collective gets one more try, as an executor does. */
#define ENDED_ONCE "the job ended during this collective"
#define ENDED_TWICE ENDED_ONCE ", twice"

static gboolean is_for_all(const KsResult *row)
{
    return ks_case_is_for_all(&row->spec) && !*row->members;
}

/* A row's key depends on its mode, so a file holds one. */
static gboolean check_mode(const KsRecorder *recorder, GError **error)
{
    const GPtrArray *results = ks_store_contents(recorder->store)->results;
    const char *mode = ks_mode_name(recorder->launch->request);
    for (guint i = 0; i < results->len; i++) {
        const KsResult *result = results->pdata[i];
        if (result && !is_for_all(result) && !g_str_equal(result->mode, mode))
            return ks_refuse(error,
                             "%s was begun with --mode %s; resume it so, or choose another file",
                             recorder->path, result->mode);
    }
    return TRUE;
}

static void warn_of_config_changes(const KsRecorder *recorder, const GPtrArray *seats)
{
    g_autoptr(GPtrArray) devices = g_ptr_array_new();
    for (guint i = 0; i < seats->len; i++)
        g_ptr_array_add(devices, &((KsSeat *)seats->pdata[i])->device);
    g_autoptr(GPtrArray) changes =
        ks_config_changes(ks_store_contents(recorder->store), recorder->run, devices);
    ks_say_warnings(changes);
}

gboolean ks_recorder_open(KsRecorder *recorder, char **argv, GError **error)
{
    const KsLaunch *launch = recorder->launch;
    const KsRequest *request = launch->request;
    KsStoreMode mode = request->resume || request->retry_failed ? KS_STORE_RESUME
                       : request->force                         ? KS_STORE_REPLACE
                                                                : KS_STORE_CREATE;
    recorder->path = request->output ? request->output : "results.h5";
    recorder->store = ks_open_results(recorder->path, mode, request->registry, error);
    if (!recorder->store || !check_mode(recorder, error) ||
        !ks_check_same_plugins(ks_store_contents(recorder->store), request->registry, error))
        return FALSE;
    recorder->readings = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    recorder->grievances = g_ptr_array_new();
    recorder->run = ks_describe_run(launch, recorder->sweep, argv);
    warn_of_config_changes(recorder, launch->fleet->seats);
    if (!ks_store_begin_run(recorder->store, recorder->run, error) ||
        !ks_store_add_workloads(recorder->store, ks_sweep_workloads(recorder->sweep), error))
        return FALSE;
    for (guint i = 0; i < launch->fleet->seats->len; i++)
        if (!ks_store_add_device(recorder->store,
                                 &((const KsSeat *)launch->fleet->seats->pdata[i])->device, error))
            return FALSE;
    return TRUE;
}

void ks_recorder_clear(KsRecorder *recorder)
{
    g_clear_pointer(&recorder->store, ks_store_close);
    g_clear_pointer(&recorder->readings, g_hash_table_unref);
    g_clear_pointer(&recorder->grievances, g_ptr_array_unref);
    g_clear_error(&recorder->fault);
}

static GError **fault_of(KsRecorder *recorder)
{
    return recorder->fault ? NULL : &recorder->fault;
}

static const KsResult *row_at(const KsRecorder *recorder, const KsCase *spec, const char *place)
{
    return ks_contents_find(ks_store_contents(recorder->store), spec->case_id, place);
}

static gboolean is_pending(const KsCase *spec, const char *place, void *data)
{
    KsRecorder *recorder = data;
    const KsResult *row = row_at(recorder, spec, place);
    if (!row || (ks_result_was_not_run(row) && ks_result_reason(row) != KS_JOB_ENDED_TWICE))
        return TRUE;
    if (ks_contents_is_outdated(ks_store_contents(recorder->store), row))
        return TRUE;
    ks_status status = ks_result_status(row);
    return status == KS_UNAVAILABLE || (recorder->launch->request->retry_failed &&
                                        (status == KS_OOM || ks_status_is_failure(status)));
}

static void expect(int64_t more_rows, void *data)
{
    ks_progress_expect(&((KsRecorder *)data)->progress, more_rows);
}

static KsResult *with_mode(const KsRecorder *recorder, KsResult *result)
{
    result->mode = is_for_all(result) ? "replicate" : ks_mode_name(recorder->launch->request);
    return result;
}

static gboolean add(KsRecorder *recorder, KsResult *result)
{
    return ks_store_add(recorder->store, with_mode(recorder, result), fault_of(recorder));
}

static gboolean record(KsResult *result, void *data)
{
    KsRecorder *recorder = data;
    ks_progress_add(&recorder->progress, result);
    return add(recorder, result);
}

static gboolean set_aside(KsResult *result, void *data)
{
    KsRecorder *recorder = data;
    ks_progress_report(&recorder->progress, result);
    if (ks_status_is_failure(ks_result_status(result)))
        return ks_store_add_attempt(recorder->store, with_mode(recorder, result),
                                    fault_of(recorder));
    ks_result_free(result);
    return TRUE;
}

/* A reading's integers are its error counters. */
static void sense(const char *host, const char *uuid, const KsReading *reading, void *data)
{
    KsRecorder *recorder = data;
    ks_store_add_reading(recorder->store, uuid, reading);
    ks_warn_of_throttling(host, uuid, reading->throttle);
    const KsReading *first = g_hash_table_lookup(recorder->readings, uuid);
    if (!first)
        g_hash_table_insert(recorder->readings, (char *)uuid, g_memdup2(reading, sizeof *reading));
    for (int i = 0; first && i < ks_reading_schema.count; i++) {
        const KsField *field = &ks_reading_schema.fields[i];
        KsValue before = ks_field_get(field, first);
        if (before.type == KS_INTEGER && before.integer >= 0 &&
            ks_field_get(field, reading).integer > before.integer)
            ks_warn("%s counts more %s than at the start", ks_device_name(host, uuid), field->name);
    }
}

void ks_recorder_fail(KsRecorder *recorder, const char *reason)
{
    ks_warn_of(reason);
    ks_set_add(recorder->grievances, reason);
}

static void blame(const KsDevice *device, gboolean retired, void *data)
{
    const char *name = ks_device_name(device->host, device->uuid);
    ks_recorder_fail(data, retired ? ks_intern_printf("%s is retired, after %d such cases in a row",
                                                      name, KS_STRIKES_TO_RETIRE)
                                   : ks_intern_printf("%s failed a case that another %s passed",
                                                      name, device->model));
}

static gboolean keep_warnings(KsRecorder *recorder)
{
    if (g_str_equal(recorder->run->warnings, ks_warnings_said()))
        return TRUE;
    recorder->run->warnings = ks_intern(ks_warnings_said());
    return ks_store_update_run(recorder->store, fault_of(recorder));
}

static gboolean tick(void *data)
{
    KsRecorder *recorder = data;
    ks_progress_tick(&recorder->progress);
    return keep_warnings(recorder) && ks_store_sync(recorder->store, FALSE, fault_of(recorder));
}

static gboolean secure(void *data)
{
    KsRecorder *recorder = data;
    return ks_store_publish(recorder->store, recorder->cases, fault_of(recorder));
}

static gboolean announce(const GPtrArray *rows, void *data)
{
    KsRecorder *recorder = data;
    for (guint i = 0; i < rows->len; i++) {
        KsResult *row = rows->pdata[i];
        const KsResult *old = row_at(recorder, &row->spec, ks_result_place(row));
        gboolean again = old && ks_result_was_not_run(old) && ks_result_status(old) == KS_CRASHED;
        ks_result_set_status(row, again ? KS_JOB_ENDED_TWICE : KS_JOB_ENDED,
                             again ? ENDED_TWICE : ENDED_ONCE);
        if (!add(recorder, ks_result_copy(row)))
            return FALSE;
    }
    return ks_store_sync(recorder->store, TRUE, fault_of(recorder));
}

static void retract(const KsResult *row, void *data)
{
    KsRecorder *recorder = data;
    ks_store_drop(recorder->store, row, fault_of(recorder));
}

/* FALSE leaves the results in the journal. */
static gboolean publish(KsRecorder *recorder)
{
    ks_progress_end(&recorder->progress);
    if (recorder->fault)
        ks_say_error(recorder->fault);
    keep_warnings(recorder);
    ks_store_sync(recorder->store, TRUE, NULL);
    g_autoptr(GError) error = NULL;
    if (ks_store_publish(recorder->store, recorder->cases, &error))
        return TRUE;
    ks_say_error(error);
    return FALSE;
}

int ks_recorder_finish(KsRecorder *recorder, gboolean complete)
{
    if (complete)
        ks_verdict_prepare(recorder);
    if (!publish(recorder))
        return KS_EXIT_INTERRUPTED;
    const char *fallback = ks_store_fallback_path(recorder->store);
    recorder->path = fallback ? fallback : recorder->path;
    if (complete)
        return ks_verdict(recorder) != KS_EXIT_OK || fallback ? KS_EXIT_FAILED : KS_EXIT_OK;
    ks_say("stopped; %s has the results so far, and --resume goes on", recorder->path);
    return KS_EXIT_INTERRUPTED;
}

static int abandon(gboolean interrupted, void *data)
{
    KsRecorder *recorder = data;
    if (!interrupted)
        ks_say("a collective is stuck, and only ending the job can free its ranks");
    int code = ks_recorder_finish(recorder, FALSE);
    ks_recorder_clear(recorder);
    return interrupted ? code : KS_EXIT_FAILED;
}

KsSink ks_recorder_sink(KsRecorder *recorder)
{
    return (KsSink){recorder, is_pending, expect, record,   tick,    set_aside,
                    sense,    blame,      secure, announce, retract, abandon};
}
