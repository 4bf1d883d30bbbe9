#include "cli/commands.h"
#include "cli/options.h"
#include "run/run_sweep.h"

static KsSweep *read_request(const KsOptions *options, GError **error)
{
    if (options->request.force && (options->request.resume || options->request.retry_failed)) {
        ks_refuse(error, "--force starts afresh and --resume goes on; give one of them");
        return NULL;
    }
    return ks_options_read_sweep(options, error);
}

int ks_command_run(char **argv)
{
    g_autoptr(GError) error = NULL;
    g_auto(KsOptions) options;
    g_autoptr(KsSweep) sweep = NULL;
    if (ks_options_parse(
            &options, KS_RUN, argv, "[SWEEP.yaml] [KEY=VALUE...]",
            "Measures a sweep on this machine, or on all that mpirun or srun gives it.\n"
            "The sweep is a file, the name of a shipped one, or words: op=fft n=64..1Mi/x4\n"
            "`ksweep ops` lists the keys.\n\n"
            "Exit: 0 fine, 1 a case failed, 2 bad input, 3 interrupted and resumable.",
            &error) &&
        ks_job_is_first())
        sweep = read_request(&options, &error);
    options.request.seek = sweep ? ks_sweep_seek(sweep) : KS_SEEK_NATIVE;
    options.request.words = options.words;
    options.request.only = options.only;
    options.request.max_cases = options.max_cases;
    KsLaunch launch;
    if (ks_launch_begin(&launch, &options.request, &error))
        launch.exit_code = ks_run_sweep(&launch, sweep, argv);
    return ks_launch_end(&launch);
}
