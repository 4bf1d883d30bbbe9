#include "run/passes.h"

#include "cluster/coordinator.h"
#include "registry/problem.h"

typedef struct {
    const KsRequest *request;
    GPtrArray *cases; /* of all passes so far */
    guint length;     /* of a pass */
    int64_t repeats;  /* by which the next one is further on */
} Passes;

static GPtrArray *take_pass(Passes *passes, int64_t number)
{
    GPtrArray *pass = g_ptr_array_sized_new(passes->length);
    for (guint i = 0; i < passes->length; i++) {
        KsCase *spec = passes->cases->pdata[i];
        if (number > 0) {
            spec = ks_case_repeated(spec, ks_registry_op(passes->request->registry, spec->op),
                                    spec->repeat + number * passes->repeats);
            g_ptr_array_add(passes->cases, spec);
        }
        /* The schedule goes by cost, and keeps the variants of a problem together if theirs are
         * equal. */
        if (passes->request->shuffle)
            spec->cost_s = ks_uniform(g_str_hash(spec->problem_id), spec->repeat, true);
        g_ptr_array_add(pass, spec);
    }
    return pass;
}

/* A device that was killed out of a case with neighbours=same cannot try again alone. */
static gboolean repeat_interrupted(KsCoordinator *coordinator, KsRecorder *recorder,
                                   const GPtrArray *pass)
{
    g_autoptr(GPtrArray) again = g_ptr_array_new();
    KS_FOR_EACH (KsCase, spec, pass)
        if (g_hash_table_remove(recorder->interrupted, spec->case_id))
            g_ptr_array_add(again, spec);
    return again->len == 0 || ks_coordinator_run(coordinator, again);
}

/* Each earlier launch counts until the end of its last row. */
static double time_spent_s(const KsContents *contents)
{
    g_autofree double *spans_s = g_new0(double, contents->runs->len);
    KS_FOR_EACH (const KsResult, row, contents->results)
        if (row && row->run >= 0)
            spans_s[row->run] = fmax(spans_s[row->run],
                                     row->started + row->wall_s -
                                         ((const KsRun *)contents->runs->pdata[row->run])->started);
    double spent_s = 0;
    for (guint i = 0; i < contents->runs->len; i++)
        spent_s += spans_s[i];
    return spent_s;
}

/* The last pass that an earlier launch began. */
static int64_t last_begun(const KsContents *contents, const Passes *passes)
{
    g_autoptr(GHashTable) ids = g_hash_table_new(g_str_hash, g_str_equal);
    int64_t last = 0;
    for (guint i = 0; i < passes->length; i++)
        g_hash_table_add(ids, (char *)((const KsCase *)passes->cases->pdata[i])->problem_id);
    KS_FOR_EACH (const KsResult, row, contents->results)
        if (row && g_hash_table_contains(ids, row->spec.problem_id))
            last = MAX(last, row->spec.repeat / passes->repeats);
    return last;
}

/* Passes are whole, so that every device has had every case equally often. A resumed run leaves the
 * earlier ones alone, or a node that has been replaced would go through them all by itself. */
gboolean ks_run_passes(const KsLaunch *launch, KsRecorder *recorder)
{
    const KsRequest *request = launch->request;
    const KsContents *contents = ks_store_contents(recorder->store);
    GPtrArray *cases = recorder->cases;
    Passes passes = {request, cases, cases->len, 1};
    KS_FOR_EACH (const KsCase, spec, cases)
        passes.repeats = MAX(passes.repeats, spec->repeat + 1);
    gboolean is_timed = request->duration_s.real > 0;
    int64_t begun = is_timed ? last_begun(contents, &passes) : 0;
    KsProgress *progress = &recorder->progress;
    ks_progress_begin(progress, is_timed ? request->duration_s.real - time_spent_s(contents) : 0,
                      request->quiet);
    g_autoptr(KsCoordinator) coordinator =
        ks_coordinator_new(launch->job, launch->fleet, request->registry, recorder);
    for (int64_t number = 0;; number++) {
        g_autoptr(GPtrArray) pass = take_pass(&passes, number);
        int64_t ok_before = progress->tally.ok;
        if ((number >= begun || request->retry_failed) && !ks_coordinator_run(coordinator, pass))
            return FALSE;
        if (!repeat_interrupted(coordinator, recorder, pass))
            return FALSE;
        if (number < begun)
            continue;
        if (ks_progress_time_left_s(progress) <= 0)
            return TRUE;
        /* A resumed pass may have had nothing left to do. */
        gboolean is_futile =
            progress->tally.ok == ok_before && (number > begun || contents->runs->len == 1);
        if (is_futile || (int64_t)cases->len + passes.length > request->max_cases.integer) {
            ks_recorder_fail(
                recorder,
                is_futile ? "ended before --duration was spent, since a whole pass measured nothing"
                          : "ended before --duration was spent, at the limit of --max-cases");
            return TRUE;
        }
    }
}
