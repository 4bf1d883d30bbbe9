#include "cli/commands.h"
#include "cli/options.h"
#include "model/fault.h"
#include "run/advice.h"
#include "run/recorder.h"
#include "view/say.h"

typedef struct {
    char **argv;
    const KsOptions *options;
    const KsSweep *sweep;
} Command;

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

static int lead(const KsLaunch *launch, void *data)
{
    const Command *command = data;
    const KsOptions *options = command->options;
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) present = ks_backend_names(options->registry, launch->fleet);
    g_autoptr(GPtrArray) cases =
        ks_options_expand(options, command->sweep, (const char *const *)present->pdata, &error);
    if (!cases)
        return ks_say_error(error);
    if (cases->len == 0) {
        ks_say("nothing was measured: no case matches --only");
        return KS_EXIT_FAILED;
    }
    if (options->request.shuffle)
        shuffle(cases);
    g_auto(KsRecorder) recorder = {launch, command->sweep, cases};
    if (!ks_recorder_open(&recorder, command->argv, &error)) {
        ks_say_error(error);
        return KS_EXIT_BAD_INPUT;
    }
    g_autoptr(GPtrArray) used = backends_of(cases);
    ks_advise(launch->fleet, (const char *const *)used->pdata, options->request.cpu_unit.integer);
    KsCampaign campaign = {launch->job, launch->fleet, options->registry,
                           options->request.replicate.integer != 0, ks_recorder_sink(&recorder)};
    return ks_recorder_finish(&recorder, ks_coordinate(&campaign, cases));
}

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
            "Measures a sweep on this machine, or on all that mpirun or `srun --mpi=pmix` gives "
            "it.\n"
            "The sweep is a file, the name of a shipped one, or words: op=fft n=64..1Mi/x4\n"
            "`ksweep ops` lists the keys.\n\n"
            "Exit: 0 fine, 1 a case failed, 2 bad input, 3 interrupted and resumable.",
            &error) &&
        ks_job_is_first())
        sweep = read_request(&options, &error);
    return ks_launch(&options.request, &error, lead, &(Command){argv, &options, sweep});
}
