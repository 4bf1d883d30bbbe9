#include "run/launch.h"

#include "cluster/discovery.h"
#include "cluster/peers.h"
#include "cluster/worker.h"
#include "executor/process.h"
#include "model/fault.h"
#include "placement/machine.h"
#include "run/advice.h"
#include "run/environment.h"
#include "run/expect.h"
#include "view/say.h"

static void be_verbose(const KsJob *job)
{
    const char *name = ks_intern_printf("rank %d on %s", job->rank, ks_machine_host());
    ks_say_debug_as(name);
    ks_process_be_verbose(name);
}

static gboolean find_devices(KsLaunch *launch, GError **error)
{
    const KsRequest *request = launch->request;
    if (!ks_peers_agree(launch->job, error)) {
        ks_say_error(*error);
        return FALSE;
    }
    launch->fleet = ks_discover_fleet(launch->job, request->registry, request->gpu_search,
                                      request->cpu_unit.integer, request->share);
    if (!launch->fleet) {
        ks_say("stopped while looking for devices");
        launch->exit_code = KS_EXIT_INTERRUPTED;
        return FALSE;
    }
    if (!ks_advise_on_quota(launch->fleet, error)) {
        ks_say_error(*error);
        return FALSE;
    }
    launch->expectations_met =
        ks_expectations_met(request, launch->fleet, NULL) && !launch->job->has_lost;
    return TRUE;
}

gboolean ks_launch_begin(KsLaunch *launch, const KsRequest *request, GError **error)
{
    g_autoptr(GError) launcher_error = NULL;
    const char *removed = ks_environment_clean();
    gboolean is_first = ks_job_is_first();
    KsJob *job = ks_job_start(request->silence_s.real, &launcher_error);
    *launch = (KsLaunch){request, job, .exit_code = KS_EXIT_BAD_INPUT};
    if (!job && is_first)
        ks_say_error(launcher_error);
    if (!job)
        return FALSE;
    if (request->verbose)
        be_verbose(job);
    if (*removed && job->rank == 0 && !*error)
        ks_warn("removed %s from the environment; a variable that changes what runs counts only "
                "when the sweep sets it, as env.NAME=VALUE",
                removed);
    if (!*error)
        ks_expectations_check(request, error);
    if (job->rank == 0)
        return find_devices(launch, error);
    launch->exit_code = ks_worker_serve(job, request->registry, *error);
    return FALSE;
}

int ks_launch_end(KsLaunch *launch)
{
    fflush(stdout);
    g_clear_pointer(&launch->fleet, ks_fleet_free);
    if (launch->job && launch->job->rank == 0)
        ks_peers_release(launch->job, launch->exit_code);
    if (launch->job)
        ks_job_end(launch->job, launch->exit_code);
    return launch->exit_code;
}
