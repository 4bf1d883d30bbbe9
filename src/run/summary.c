#include "run/summary.h"

#include "model/fault.h"
#include "run/expect.h"
#include "run/provenance.h"
#include "view/ratios.h"
#include "view/say.h"

#define MAX_ROWS_PRINTED 1000
#define MAX_COMMANDS_PRINTED 3

static GPtrArray *rows_of(const KsRecorder *recorder)
{
    const GPtrArray *cases = recorder->cases,
                    *results = ks_store_contents(recorder->store)->results;
    g_autoptr(GHashTable) ids = g_hash_table_new(g_str_hash, g_str_equal);
    KS_FOR_EACH (const KsCase, spec, cases)
        g_hash_table_add(ids, (char *)spec->case_id);
    GPtrArray *rows = g_ptr_array_new();
    KS_FOR_EACH (KsResult, row, results)
        if (row && g_hash_table_contains(ids, row->spec.case_id))
            g_ptr_array_add(rows, row);
    return rows;
}

/* A sweep's own comparison must work on any machine, which may lack its baseline. */
static gboolean print_comparison(const KsRequest *request, const KsSweep *sweep,
                                 const KsRecorder *recorder, const GPtrArray *rows)
{
    const char *by = request->by ? request->by : ks_sweep_info(sweep)->show_by;
    gboolean is_typed = request->by || request->baseline;
    const char *baseline = is_typed ? request->baseline : ks_sweep_info(sweep)->show_baseline;
    if (baseline && !by)
        ks_warn("--baseline needs --by, the column that it is a value of");
    g_autoptr(GError) error = NULL;
    if (!by || ks_ratios_print(rows, ks_store_contents(recorder->store)->columns, request->registry,
                               KS_FORMAT_TABLE, by, baseline, &error))
        return by != NULL;
    if (is_typed)
        ks_warn("%s", error->message);
    return FALSE;
}

/* For --strict. What the machine cannot have by its nature is no skip. */
static gboolean has_skips(const GPtrArray *rows)
{
    KS_FOR_EACH (const KsResult, row, rows) {
        int reason = ks_result_reason(row);
        if (ks_status_is_skip(ks_result_status(row)) && reason != KS_NO_TYPE &&
            reason != KS_NO_GROUP)
            return TRUE;
    }
    return FALSE;
}

static void say_how_to_repeat_corruptions(const KsRequest *request, const GPtrArray *rows)
{
    int count = 0;
    KS_FOR_EACH (const KsResult, row, rows)
        if (ks_result_status(row) == KS_WRONG && g_str_equal(row->spec.verify, "every") &&
            ++count <= MAX_COMMANDS_PRINTED)
            ks_say("to repeat the wrong case of %s: %s", ks_device_name(row->host, row->uuid),
                   ks_command_of_case(request, &row->spec));
    if (count > MAX_COMMANDS_PRINTED)
        ks_say("`ksweep-analyze outliers` has the commands for all %d", count);
}

int ks_finish_run(const KsLaunch *launch, const KsSweep *sweep, KsRecorder *recorder)
{
    const KsRequest *request = launch->request;
    g_autoptr(GPtrArray) unpublished =
        rows_of(recorder); /* while a warning still reaches the file */
    gboolean has_enough =
        launch->expectations_met && ks_expectations_met(request, launch->fleet, unpublished);
    if (!ks_recorder_end(recorder, TRUE))
        return KS_EXIT_INTERRUPTED;
    g_autoptr(GPtrArray) rows = rows_of(recorder);
    KsTally tally = ks_tally_of(rows);
    if (rows->len > MAX_ROWS_PRINTED)
        printf("`ksweep show` prints all %u rows.\n", rows->len);
    else if (!print_comparison(request, sweep, recorder, rows))
        ks_listing_print(rows);
    printf("%s: ", recorder->path);
    ks_tally_print(&tally);
    fflush(stdout);
    if (tally.ok == 0)
        ks_say("nothing was measured");
    KS_FOR_EACH (const char, text, recorder->failures)
        ks_say("%s", text);
    say_how_to_repeat_corruptions(request, rows);
    gboolean failed = tally.failed > 0 || tally.ok == 0 || !has_enough ||
                      recorder->failures->len > 0 || ks_store_fallback_path(recorder->store) ||
                      (request->strict && has_skips(rows));
    return failed ? KS_EXIT_FAILED : KS_EXIT_OK;
}
