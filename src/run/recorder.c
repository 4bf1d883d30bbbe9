#include "run/recorder.h"

#include "model/fault.h"
#include "run/provenance.h"
#include "run/results_file.h"
#include "run/verdict.h"
#include "view/say.h"

/* A row's key depends on its mode, so a file holds one. */
static gboolean check_mode(const KsRecorder *recorder, GError **error)
{
    const GPtrArray *results = ks_store_contents(recorder->store)->results;
    const char *mode = ks_mode_name(recorder->launch->request);
    for (guint i = 0; i < results->len; i++) {
        const KsResult *result = results->pdata[i];
        if (result && !g_str_equal(result->mode, mode))
            return ks_refuse(error,
                             "%s was begun with --mode %s; resume it so, or choose another file",
                             recorder->path, result->mode);
    }
    return TRUE;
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
        !ks_store_begin_run(recorder->store, ks_describe_run(launch, recorder->sweep, argv), error))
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
    g_clear_error(&recorder->fault);
}

static GError **fault_of(KsRecorder *recorder)
{
    return recorder->fault ? NULL : &recorder->fault;
}

static gboolean is_pending(const KsCase *spec, const char *place, void *data)
{
    KsRecorder *recorder = data;
    const KsResult *row =
        ks_contents_find(ks_store_contents(recorder->store), spec->case_id, place);
    ks_status status = row ? ks_result_status(row) : KS_UNAVAILABLE;
    return status == KS_UNAVAILABLE || (recorder->launch->request->retry_failed &&
                                        (status == KS_OOM || ks_status_is_failure(status)));
}

static void begin(int64_t rows, void *data)
{
    KsRecorder *recorder = data;
    ks_progress_begin(&recorder->progress, rows, recorder->launch->request->quiet);
}

static gboolean add(KsRecorder *recorder, KsResult *result)
{
    result->mode = ks_mode_name(recorder->launch->request);
    return ks_store_add(recorder->store, result, fault_of(recorder));
}

static gboolean record(KsResult *result, void *data)
{
    KsRecorder *recorder = data;
    ks_progress_add(&recorder->progress, result);
    return add(recorder, result);
}

static gboolean tick(void *data)
{
    KsRecorder *recorder = data;
    ks_progress_tick(&recorder->progress);
    return ks_store_sync(recorder->store, FALSE, fault_of(recorder));
}

static void warn(const char *text, void *data)
{
    ks_say("warning: %s", text);
}

static gboolean secure(void *data)
{
    KsRecorder *recorder = data;
    return ks_store_publish(recorder->store, recorder->cases, fault_of(recorder));
}

static gboolean announce(const GPtrArray *rows, void *data)
{
    KsRecorder *recorder = data;
    for (guint i = 0; i < rows->len; i++)
        if (!add(recorder, ks_result_copy(rows->pdata[i])))
            return FALSE;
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
    ks_store_sync(recorder->store, TRUE, NULL);
    g_autoptr(GError) error = NULL;
    if (ks_store_publish(recorder->store, recorder->cases, &error))
        return TRUE;
    ks_say_error(error);
    return FALSE;
}

int ks_recorder_finish(KsRecorder *recorder, gboolean complete)
{
    if (!publish(recorder))
        return KS_EXIT_INTERRUPTED;
    const char *refuge = ks_store_refuge(recorder->store);
    recorder->path = refuge ? refuge : recorder->path;
    if (complete)
        return MAX(ks_verdict(recorder), refuge ? KS_EXIT_FAILED : KS_EXIT_OK);
    ks_say("stopped; %s has the results so far, and --resume goes on", recorder->path);
    return KS_EXIT_INTERRUPTED;
}

static int abandon(gboolean interrupted, void *data)
{
    KsRecorder *recorder = data;
    if (!interrupted)
        ks_say("a collective hangs, and only ending the job can free its ranks");
    int code = ks_recorder_finish(recorder, FALSE);
    ks_recorder_clear(recorder);
    return interrupted ? code : KS_EXIT_FAILED;
}

KsSink ks_recorder_sink(KsRecorder *recorder)
{
    return (KsSink){recorder, is_pending, begin,    record,  tick,
                    warn,     secure,     announce, retract, abandon};
}
