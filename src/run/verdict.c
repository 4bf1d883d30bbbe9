#include "run/verdict.h"

#include "model/fault.h"
#include "run/advice.h"
#include "view/ratios.h"
#include "view/say.h"

#define MAX_ROWS_PRINTED 1000

static GPtrArray *rows_of(const KsRecorder *recorder)
{
    const GPtrArray *cases = recorder->cases,
                    *results = ks_store_contents(recorder->store)->results;
    g_autoptr(GHashTable) ids = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < cases->len; i++)
        g_hash_table_add(ids, (char *)((const KsCase *)cases->pdata[i])->case_id);
    GPtrArray *rows = g_ptr_array_new();
    for (guint i = 0; i < results->len; i++) {
        KsResult *row = results->pdata[i];
        if (row && g_hash_table_contains(ids, row->spec.case_id))
            g_ptr_array_add(rows, row);
    }
    return rows;
}

/* A sweep's own comparison must work on any machine, which may lack its baseline. */
static gboolean print_comparison(const KsRecorder *recorder, const GPtrArray *rows)
{
    const KsRequest *request = recorder->launch->request;
    const char *by = request->by ? request->by : ks_sweep_show_by(recorder->sweep);
    gboolean is_typed = request->by || request->baseline;
    const char *baseline = is_typed ? request->baseline : ks_sweep_show_baseline(recorder->sweep);
    g_autoptr(GError) error = NULL;
    if (!by || ks_ratios_print(rows, ks_store_contents(recorder->store)->columns, request->registry,
                               KS_FORMAT_TABLE, by, baseline, &error))
        return by != NULL;
    if (is_typed)
        ks_warn("%s", error->message);
    return FALSE;
}

void ks_verdict_prepare(KsRecorder *recorder)
{
    const KsLaunch *launch = recorder->launch;
    g_autoptr(GPtrArray) rows = rows_of(recorder);
    recorder->has_enough =
        launch->expectations_met && ks_expectations_met(launch->request, launch->fleet, rows);
}

int ks_verdict(const KsRecorder *recorder)
{
    g_autoptr(GPtrArray) rows = rows_of(recorder);
    KsTally tally = ks_tally_of(rows);
    if (rows->len > MAX_ROWS_PRINTED)
        printf("`ksweep show` prints all %u rows.\n", rows->len);
    else if (print_comparison(recorder, rows))
        tally.unconverged = 0; /* it marks none */
    else
        ks_listing_print(rows);
    printf("%s: ", recorder->path);
    ks_tally_print(&tally);
    fflush(stdout);
    if (tally.ok == 0)
        ks_say("nothing was measured");
    for (guint i = 0; i < recorder->grievances->len; i++)
        ks_say("%s", (const char *)recorder->grievances->pdata[i]);
    gboolean failed = tally.failed > 0 || tally.ok == 0 || !recorder->has_enough ||
                      recorder->grievances->len > 0 ||
                      (recorder->launch->request->strict && tally.skipped > 0);
    return failed ? KS_EXIT_FAILED : KS_EXIT_OK;
}
