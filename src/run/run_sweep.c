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

GPtrArray *ks_select_cases(const KsSweep *sweep, const KsRegistry *registry, char **only,
                           const char *const *present_backends, GError **error)
{
    g_autoptr(GPtrArray) cases = ks_sweep_expand(sweep, present_backends, error);
    if (!cases || !ks_filter(cases, &ks_case_schema, registry, only, error))
        return NULL;
    ks_say_warnings(ks_sweep_info(sweep)->warnings);
    return g_steal_pointer(&cases);
}

static GPtrArray *backends_of(const GPtrArray *cases, const KsRegistry *collectives_in)
{
    GPtrArray *names = g_ptr_array_new();
    KS_FOR_EACH (const KsCase, spec, cases)
        if (!collectives_in || ks_registry_op(collectives_in, spec->op)->collective)
            ks_names_add(names, spec->backend);
    g_ptr_array_add(names, NULL);
    return names;
}

static void advise(const KsLaunch *launch, const GPtrArray *cases, KsRun *run)
{
    g_autoptr(GPtrArray) used = backends_of(cases, NULL),
                         talking = backends_of(cases, launch->request->registry);
    run->unused =
        ks_advise(launch->request, launch->job, launch->fleet, (const char *const *)used->pdata);
    for (char **backend = (char **)talking->pdata; *backend; backend++)
        ks_advise_on_collectives(launch->fleet, *backend);
}

static void warn_of_config_changes(const KsRecorder *recorder, const KsRun *run,
                                   const GPtrArray *assigned)
{
    /* A KsAssignedDevice starts with its KsDevice. */
    g_autoptr(GPtrArray) changes =
        ks_config_changes(ks_store_contents(recorder->store), run, assigned);
    ks_say_warnings(changes);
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
    warn_of_config_changes(recorder, run, launch->fleet->assigned);
    advise(launch, recorder->cases, run);
    return ks_recorder_begin(recorder, run, launch->fleet->assigned, error) &&
           ks_store_add_workloads(recorder->store, ks_sweep_workloads(sweep), error);
}

int ks_run_sweep(const KsLaunch *launch, const KsSweep *sweep, char **argv)
{
    const KsRequest *request = launch->request;
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) present = ks_backend_names(request->registry, launch->fleet);
    g_autoptr(GPtrArray) cases = ks_select_cases(sweep, request->registry, request->only,
                                                 (const char *const *)present->pdata, &error);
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
