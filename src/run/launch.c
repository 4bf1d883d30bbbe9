#include "run/launch.h"

#include "cluster/worker.h"
#include "model/fault.h"
#include "run/advice.h"
#include "view/say.h"

static int take_part(const KsRequest *request, KsJob *job, int (*lead)(const KsLaunch *, void *),
                     void *data)
{
    g_autoptr(KsFleet) fleet =
        ks_fleet_gather(job, request->registry, request->cpu_unit.integer, request->share);
    if (job->rank != 0)
        return ks_worker_serve(job, fleet, request->registry);
    KsLaunch launch = {request, job, fleet, TRUE};
    ks_check_expectations(request, fleet, &launch.expectations_met, NULL);
    int code = lead(&launch, data);
    fflush(stdout);
    ks_job_release(job, code);
    return code;
}

int ks_launch(const KsRequest *request, GError **error, int (*lead)(const KsLaunch *, void *),
              void *data)
{
    g_autoptr(GError) launcher_error = NULL;
    KsJob *job = ks_job_start(request->silence_s.real, &launcher_error);
    if (!job)
        return ks_job_is_first() ? ks_say_error(launcher_error) : KS_EXIT_BAD_INPUT;
    if (!*error)
        ks_check_expectations(request, NULL, NULL, error);
    int code = KS_EXIT_BAD_INPUT;
    if (ks_job_agree(job, error))
        code = take_part(request, job, lead, data);
    else if (job->rank == 0)
        ks_say_error(*error);
    ks_job_end(job, code);
    return code;
}
