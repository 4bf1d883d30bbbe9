#include "run/launch.h"

#include "cluster/machine.h"
#include "cluster/worker.h"
#include "executor/process.h"
#include "model/fault.h"
#include "run/advice.h"
#include "run/environment.h"
#include "view/say.h"

static void be_verbose(const KsJob *job)
{
    const char *name = ks_intern_printf("rank %d on %s", job->rank, ks_machine_host());
    ks_say_debug_as(name);
    ks_process_be_verbose(name);
}

static int preside(const KsRequest *request, KsJob *job, GError **error,
                   int (*lead)(const KsLaunch *, void *), void *data)
{
    if (!ks_job_agree(job, error)) {
        ks_say_error(*error);
        return KS_EXIT_BAD_INPUT;
    }
    g_autoptr(KsFleet) fleet = ks_fleet_gather(job, request->registry, request->seek,
                                               request->cpu_unit.integer, request->share);
    if (!fleet) {
        ks_say("stopped while looking for devices");
        return KS_EXIT_INTERRUPTED;
    }
    KsLaunch launch = {request, job, fleet,
                       ks_expectations_met(request, fleet, NULL) && !job->has_lost};
    return lead(&launch, data);
}

int ks_launch(const KsRequest *request, GError **error, int (*lead)(const KsLaunch *, void *),
              void *data)
{
    g_autoptr(GError) launcher_error = NULL;
    const char *removed = ks_environment_clean();
    gboolean is_first = ks_job_is_first();
    KsJob *job = ks_job_start(request->silence_s.real, ks_warn_of, &launcher_error);
    if (!job)
        return is_first ? ks_say_error(launcher_error) : KS_EXIT_BAD_INPUT;
    if (request->verbose)
        be_verbose(job);
    if (*removed && job->rank == 0 && !*error)
        ks_warn("removed %s from the environment; a variable that changes arithmetic counts only "
                "when the sweep sets it, as env.NAME=VALUE",
                removed);
    if (!*error)
        ks_expectations_check(request, error);
    int code = job->rank == 0 ? preside(request, job, error, lead, data)
                              : ks_worker_serve(job, request->registry, *error);
    fflush(stdout);
    if (job->rank == 0)
        ks_job_release(job, code);
    ks_job_end(job, code);
    return code;
}
