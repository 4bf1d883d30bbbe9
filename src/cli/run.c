#include "cli/commands.h"
#include "run/run_sweep.h"

int ks_command_run(KsOptions *options, GError **error)
{
    KsRequest *request = &options->request;
    if (!*error && request->force && (request->resume || request->retry_failed))
        ks_refuse(error, "--force starts afresh and --resume goes on; give one of them");
    g_autoptr(KsSweep) sweep =
        !*error && ks_job_is_first() ? ks_options_read_sweep(options, error) : NULL;
    request->gpu_search = sweep ? ks_sweep_info(sweep)->gpu_search : KS_SEARCH_NATIVE;
    KsLaunch launch;
    if (ks_launch_begin(&launch, request, error))
        launch.exit_code = ks_run_sweep(&launch, sweep, options->argv);
    return ks_launch_end(&launch);
}
