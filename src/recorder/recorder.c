#include "recorder/recorder.h"

#include "model/codec.h"
#include "model/fault.h"
#include "model/sets.h"
#include "view/say.h"

static const char *mode_of(const KsResult *row, const KsRun *run)
{
    return ks_case_is_for_all(&row->spec) && !*row->members ? "replicate" : run->mode;
}

static void note_if_interrupted(KsRecorder *recorder, const KsResult *row)
{
    if (ks_case_is_for_all(&row->spec) && ks_result_reason(row) == KS_INTERRUPTED)
        g_hash_table_add(recorder->interrupted, (char *)row->spec.case_id);
}

static void note_earlier_rows(KsRecorder *recorder, const GPtrArray *results)
{
    recorder->at_fault = g_hash_table_new(g_str_hash, g_str_equal);
    recorder->interrupted = g_hash_table_new(g_str_hash, g_str_equal);
    KS_FOR_EACH (const KsResult, row, results) {
        if (!row || ks_result_status(row) == KS_OK)
            continue;
        note_if_interrupted(recorder, row);
        g_auto(GStrv) uuids = g_strsplit(row->at_fault, " ", -1);
        for (char **uuid = uuids; *uuid && !recorder->run->retry_failed; uuid++)
            g_hash_table_add(recorder->at_fault, (char *)ks_intern(*uuid));
    }
}

gboolean ks_recorder_begin(KsRecorder *recorder, KsRun *run, const GPtrArray *assigned,
                           GError **error)
{
    const GPtrArray *results = ks_store_contents(recorder->store)->results;
    KS_FOR_EACH (const KsResult, row, results) { /* a row's key depends on its mode */
        if (row && !g_str_equal(row->mode, mode_of(row, run))) {
            g_free(run);
            return ks_refuse(error,
                             "%s was begun with --mode %s; resume it so, or choose another file",
                             recorder->path, row->mode);
        }
    }
    recorder->run = run;
    run->complete = FALSE;
    note_earlier_rows(recorder, results);
    recorder->first_readings = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    recorder->failures = g_ptr_array_new();
    ks_store_begin_run(recorder->store, run);
    KS_FOR_EACH (const KsAssignedDevice, each, assigned)
        ks_store_add_device(recorder->store, &each->device);
    return TRUE;
}

void ks_recorder_clear(KsRecorder *recorder)
{
    g_clear_pointer(&recorder->store, ks_store_close);
    g_clear_pointer(&recorder->first_readings, g_hash_table_unref);
    g_clear_pointer(&recorder->at_fault, g_hash_table_unref);
    g_clear_pointer(&recorder->interrupted, g_hash_table_unref);
    g_clear_pointer(&recorder->failures, g_ptr_array_unref);
}

static const KsResult *row_at(const KsRecorder *recorder, const KsCase *spec,
                              const char *device_key)
{
    return ks_contents_find(ks_store_contents(recorder->store), spec->case_id, device_key);
}

gboolean ks_recorder_is_pending(const KsCase *spec, const char *device_key, void *data)
{
    const KsRecorder *recorder = data;
    const KsResult *row = row_at(recorder, spec, device_key);
    if (!row || (ks_result_was_not_run(row) && ks_result_reason(row) != KS_JOB_ENDED_TWICE) ||
        ks_contents_is_outdated(ks_store_contents(recorder->store), row))
        return TRUE;
    ks_status status = ks_result_status(row);
    if (status == KS_OK) /* under sustained load, max_time is how long the load lasts */
        return g_str_equal(spec->load, "sustained") && row->spec.max_time_s < spec->max_time_s;
    return status == KS_UNAVAILABLE || (recorder->run->retry_failed && status != KS_UNSUPPORTED);
}

static void store_row(KsRecorder *recorder, KsResult *row)
{
    row->mode = mode_of(row, recorder->run);
    ks_store_add(recorder->store, row);
}

void ks_recorder_add(KsRecorder *recorder, KsResult *result)
{
    ks_tally_add(&recorder->progress.tally, result);
    ks_progress_report(&recorder->progress, result);
    note_if_interrupted(recorder, result);
    store_row(recorder, result);
}

void ks_recorder_add_attempt(KsRecorder *recorder, KsResult *result)
{
    ks_progress_report(&recorder->progress, result);
    result->mode = mode_of(result, recorder->run);
    if (ks_result_status(result) >= KS_OOM)
        ks_store_add_attempt(recorder->store, result);
    else
        ks_result_free(result);
}

/* Each counter is held to the first value that it had, and each fault to 0. */
static void add_reading(KsRecorder *recorder, const char *host, const char *uuid,
                        const KsReading *reading)
{
    ks_store_add_reading(recorder->store, uuid, reading);
    ks_warn_of_throttling(host, uuid, reading->throttle);
    if (!g_hash_table_contains(recorder->first_readings, uuid))
        g_hash_table_insert(recorder->first_readings, (char *)uuid,
                            ks_record_new(&ks_reading_schema));
    KsReading *first = g_hash_table_lookup(recorder->first_readings, uuid);
    KS_FOR_EACH_FIELD (field, &ks_reading_schema) {
        KsValue before = ks_field_get(field, first), now = ks_field_get(field, reading);
        gboolean lacks_bridge = reading->links_up == 0 && g_str_equal(field->name, "links_down");
        if (g_strcmp0(field->unit, "fault") == 0 && now.integer > 0 && !lacks_bridge)
            ks_warn("%s reports %s = %d", ks_device_name(host, uuid), field->name,
                    (int)now.integer);
        if (g_strcmp0(field->unit, "errors") != 0 || now.integer <= before.integer)
            continue;
        if (before.integer < 0)
            ks_field_set(field, first, now);
        else if (g_str_equal(field->name, "ecc_uncorrected"))
            ks_recorder_fail(
                recorder, ks_intern_printf("%s had an uncorrectable memory error (ecc_uncorrected)",
                                           ks_device_name(host, uuid)));
        else
            ks_warn("%s counts more %s than at the start", ks_device_name(host, uuid), field->name);
    }
}

void ks_recorder_add_readings(KsRecorder *recorder, const char *host, GVariant *body)
{
    if (!body || !g_variant_is_of_type(body, G_VARIANT_TYPE(KS_READINGS)))
        return;
    GVariantIter iter;
    g_variant_iter_init(&iter, body);
    const char *uuid;
    for (GVariant *fields; g_variant_iter_loop(&iter, "(&s@a{sv})", &uuid, &fields);) {
        g_autofree KsReading *reading = ks_record_decode(&ks_reading_schema, fields);
        add_reading(recorder, host, ks_intern(uuid), reading);
    }
}

/* A job can be killed from outside, so a collective gets one more try, as an executor does. */
void ks_recorder_add_provisional(KsRecorder *recorder, KsResult *row)
{
    const KsResult *old = row_at(recorder, &row->spec, ks_result_device_key(row));
    if (old && ks_result_was_not_run(old) && ks_result_status(old) == KS_CRASHED)
        ks_result_set_status(row, KS_JOB_ENDED_TWICE,
                             "the job ended during this collective, twice");
    else
        ks_result_set_status(row, KS_JOB_ENDED, "the job ended during this collective");
    store_row(recorder, ks_result_copy(row));
}

void ks_recorder_fail(KsRecorder *recorder, const char *reason)
{
    ks_warn_of(reason);
    ks_set_add(recorder->failures, reason);
}

static void store_run(KsRecorder *recorder)
{
    recorder->run->warnings = ks_intern(ks_warnings_said());
    ks_store_update_run(recorder->store);
}

void ks_recorder_tick(KsRecorder *recorder)
{
    ks_progress_tick(&recorder->progress);
    if (!g_str_equal(recorder->run->warnings, ks_warnings_said()))
        store_run(recorder);
    ks_store_sync(recorder->store, FALSE);
}

gboolean ks_recorder_end(KsRecorder *recorder, gboolean complete)
{
    ks_progress_end(&recorder->progress);
    if (ks_store_fault(recorder->store))
        ks_say_error(ks_store_fault(recorder->store));
    recorder->run->complete = complete;
    store_run(recorder);
    ks_store_sync(recorder->store, TRUE);
    g_autoptr(GError) error = NULL;
    if (!ks_store_publish(recorder->store, recorder->cases, &error)) {
        ks_say_error(error);
        return FALSE;
    }
    const char *fallback = ks_store_fallback_path(recorder->store);
    recorder->path = fallback ? fallback : recorder->path;
    if (!complete)
        ks_say("stopped; %s has the results so far, and --resume goes on", recorder->path);
    return TRUE;
}
