#include "cli/launch.h"

#include "cli/advice.h"
#include "cli/commands.h"
#include "cli/say.h"
#include "cluster/worker.h"

static int take_part(const KsOptions *options, KsJob *job, int (*lead)(const KsLaunch *, void *),
                     void *data)
{
    g_autoptr(KsFleet) fleet =
        ks_fleet_gather(job, options->registry, options->cpu_unit.integer, options->share);
    if (job->rank != 0)
        return ks_worker_serve(job, fleet, options->registry);
    KsLaunch launch = {options, job, fleet, TRUE};
    ks_check_expectations(options, fleet, &launch.expectations_met, NULL);
    int code = lead(&launch, data);
    fflush(stdout);
    ks_job_release(job, code);
    return code;
}

int ks_launch(const KsOptions *options, GError **error, int (*lead)(const KsLaunch *, void *),
              void *data)
{
    g_autoptr(GError) launcher_error = NULL;
    KsJob *job = ks_job_start(options->silence_s.real, &launcher_error);
    if (!job)
        return ks_job_is_first() ? ks_say_error(launcher_error) : KS_EXIT_BAD_INPUT;
    if (!*error)
        ks_check_expectations(options, NULL, NULL, error);
    int code = KS_EXIT_BAD_INPUT;
    if (ks_job_agree(job, error))
        code = take_part(options, job, lead, data);
    else if (job->rank == 0)
        ks_say_error(*error);
    ks_job_end(job, code);
    return code;
}
