#include "run/conduct.h"

#include "model/fault.h"
#include "run/advice.h"
#include "run/recorder.h"
#include "sweep/filter.h"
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

static GPtrArray *backends_of(const GPtrArray *cases)
{
    GPtrArray *names = g_ptr_array_new();
    for (guint i = 0; i < cases->len; i++) {
        const char *backend = ((const KsCase *)cases->pdata[i])->backend;
        if (!g_ptr_array_find_with_equal_func(names, backend, g_str_equal, NULL))
            g_ptr_array_add(names, (char *)backend);
    }
    g_ptr_array_add(names, NULL);
    return names;
}

/* The schedule goes by cost, and keeps the variants of a problem together if theirs are equal. */
static void shuffle(GPtrArray *cases)
{
    for (guint i = 0; i < cases->len; i++) {
        KsCase *spec = cases->pdata[i];
        spec->cost_s = ks_uniform(g_str_hash(spec->problem_id), spec->repeat, true);
    }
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
    if (request->shuffle)
        shuffle(cases);
    g_autoptr(GPtrArray) used = backends_of(cases);
    g_auto(KsRecorder) recorder = {launch, order->sweep, cases};
    if (!ks_recorder_open(&recorder, order->argv, &error)) {
        ks_say_error(error);
        return KS_EXIT_BAD_INPUT;
    }
    ks_advise(launch->fleet, (const char *const *)used->pdata, request->cpu_unit.integer);
    KsCampaign campaign = {launch->job, launch->fleet, request->registry,
                           request->replicate.integer != 0, ks_recorder_sink(&recorder)};
    return ks_recorder_finish(&recorder, ks_coordinate(&campaign, cases));
}
