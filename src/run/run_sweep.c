#include "run/run_sweep.h"

#include "filter/filter.h"
#include "model/fault.h"
#include "model/sets.h"
#include "run/advice.h"
#include "run/passes.h"
#include "run/provenance.h"
#include "run/results_file.h"
#include "run/summary.h"
#include "store/config_changes.h"
#include "view/say.h"

GPtrArray *ks_select_cases(const KsSweep *sweep, const KsRequest *request,
                           GPtrArray *present_backends, GError **error)
{
    g_ptr_array_add(present_backends, NULL);
    g_autofree const char **present = (const char **)g_ptr_array_free(present_backends, FALSE);
    g_autoptr(GPtrArray) cases = ks_sweep_expand(sweep, present, error);
    if (!cases || !ks_filter(cases, &ks_case_schema, request->registry, request->only, error))
        return NULL;
    ks_say_warnings(ks_sweep_info(sweep)->warnings);
    return g_steal_pointer(&cases);
}

static void advise(const KsLaunch *launch, const GPtrArray *cases, KsRun *run)
{
    g_autoptr(GPtrArray) used = g_ptr_array_new(), talking = g_ptr_array_new();
    KS_FOR_EACH (const KsCase, spec, cases) {
        ks_names_add(used, spec->backend);
        if (ks_registry_op(launch->request->registry, spec->op)->collective)
            ks_names_add(talking, spec->backend);
    }
    run->unused = ks_advise(launch->request, launch->job, launch->fleet, used);
    ks_advise_on_collectives(launch->fleet, talking);
}

static gboolean open_results(KsRecorder *recorder, const KsLaunch *launch, const KsSweep *sweep,
                             char **argv, GError **error)
{
    const KsRequest *request = launch->request;
    KsStoreMode mode = request->resume || request->retry_failed ? KS_STORE_RESUME
                       : request->force                         ? KS_STORE_REPLACE
                                                                : KS_STORE_CREATE;
    recorder->path = request->output ? request->output : "results.h5";
    recorder->store = ks_open_results(recorder->path, mode, request->registry, error);
    if (!recorder->store ||
        !ks_check_same_plugins(ks_store_contents(recorder->store), request->registry, error))
        return FALSE;
    KsRun *run = ks_describe_run(launch, sweep, argv);
    g_autoptr(GPtrArray) changes = /* a KsAssignedDevice starts with its KsDevice */
        ks_config_changes(ks_store_contents(recorder->store), run, launch->fleet->assigned);
    ks_say_warnings(changes);
    advise(launch, recorder->cases, run);
    if (!ks_recorder_begin(recorder, run, launch->fleet->assigned, error))
        return FALSE;
    ks_store_add_workloads(recorder->store, ks_sweep_workloads(sweep));
    const GError *fault = ks_store_fault(recorder->store);
    return !fault || ks_refuse(error, "%s", fault->message);
}

int ks_run_sweep(const KsLaunch *launch, const KsSweep *sweep, char **argv)
{
    const KsRequest *request = launch->request;
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) cases =
        ks_select_cases(sweep, request, ks_fleet_backends(launch->fleet), &error);
    if (!cases)
        return ks_say_error(error);
    if (cases->len == 0) {
        ks_say("nothing was measured: no case matches --only");
        return KS_EXIT_FAILED;
    }
    g_auto(KsRecorder) recorder = {.cases = cases};
    if (!open_results(&recorder, launch, sweep, argv, &error)) {
        ks_say_error(error);
        return KS_EXIT_BAD_INPUT;
    }
    if (ks_run_passes(launch, &recorder))
        return ks_finish_run(launch, sweep, &recorder);
    ks_recorder_end(&recorder, FALSE);
    return KS_EXIT_INTERRUPTED;
}
