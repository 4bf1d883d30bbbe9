#include "run/conduct.h"

#include "filter/filter.h"
#include "model/fault.h"
#include "model/sets.h"
#include "run/advice.h"
#include "run/passes.h"
#include "view/say.h"

GPtrArray *ks_select_cases(const KsSweep *sweep, const KsRegistry *registry, char **only,
                           const char *const *present_backends, GError **error)
{
    g_autoptr(GPtrArray) cases = ks_sweep_expand(sweep, present_backends, error);
    if (!cases || !ks_filter_cases(cases, registry, (const char *const *)only, error))
        return NULL;
    ks_say_warnings(ks_sweep_warnings(sweep));
    return g_steal_pointer(&cases);
}

static GPtrArray *backends_of(const GPtrArray *cases, const KsRegistry *collectives_in)
{
    GPtrArray *names = g_ptr_array_new();
    for (guint i = 0; i < cases->len; i++) {
        const KsCase *spec = cases->pdata[i];
        if (!collectives_in || ks_registry_op(collectives_in, spec->op)->collective)
            ks_names_add(names, spec->backend);
    }
    g_ptr_array_add(names, NULL);
    return names;
}

static void advise(const KsLaunch *launch, const GPtrArray *cases)
{
    g_autoptr(GPtrArray) used = backends_of(cases, NULL),
                         talking = backends_of(cases, launch->request->registry);
    ks_advise(launch, (const char *const *)used->pdata);
    for (char **backend = (char **)talking->pdata; *backend; backend++)
        ks_advise_on_collectives(launch->fleet, *backend);
}

int ks_conduct(const KsLaunch *launch, void *data)
{
    const KsOrder *order = data;
    const KsRequest *request = launch->request;
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) present = ks_backend_names(request->registry, launch->fleet);
    g_autoptr(GPtrArray) cases = ks_select_cases(order->sweep, request->registry, order->only,
                                                 (const char *const *)present->pdata, &error);
    if (!cases)
        return ks_say_error(error);
    if (cases->len == 0) {
        ks_say("nothing was measured: no case matches --only");
        return KS_EXIT_FAILED;
    }
    g_auto(KsRecorder) recorder = {launch, order->sweep, cases};
    if (!ks_recorder_open(&recorder, order->argv, &error)) {
        ks_say_error(error);
        return KS_EXIT_BAD_INPUT;
    }
    advise(launch, cases);
    return ks_recorder_finish(&recorder, ks_run_passes(&recorder, order->max_cases));
}
