#include "run/provenance.h"

#include "model/clock.h"
#include "run/environment.h"

static const char *command_line(char **argv)
{
    g_autoptr(GString) line = g_string_new("ksweep");
    for (char **word = argv; *word; word++)
        ks_append_quoted(g_string_append_c(line, ' '), *word);
    return ks_intern(line->str);
}

static const char *list_hashes(const KsSweep *sweep, const KsRegistry *registry)
{
    g_autoptr(GString) lines = g_string_new("");
    const GPtrArray *shapes = ks_sweep_hashes(sweep), *plugins = ks_registry_plugins(registry);
    for (guint i = 0; i < shapes->len; i++)
        g_string_append_printf(lines, "%s\n", (const char *)shapes->pdata[i]);
    for (guint i = 0; i < plugins->len; i++) {
        g_autoptr(GMappedFile) file = g_mapped_file_new(plugins->pdata[i], FALSE, NULL);
        g_autoptr(GBytes) bytes = file ? g_mapped_file_get_bytes(file) : NULL;
        g_autofree char *hash =
            file ? g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, bytes) : NULL;
        g_string_append_printf(lines, "%s  %s\n", hash ? hash : "unreadable",
                               (const char *)plugins->pdata[i]);
    }
    return ks_intern(g_strchomp(lines->str));
}

KsRun *ks_describe_run(const KsLaunch *launch, const KsSweep *sweep, char **argv)
{
    const KsRequest *request = launch->request;
    const char *slurm_job = g_getenv("SLURM_JOB_ID");
    KsRun *run = ks_run_new();
    run->label = ks_intern(request->label ? request->label : "");
    run->command = command_line(argv);
    run->sweep = ks_intern(ks_sweep_text(sweep));
    run->shorthands = ks_sweep_shorthands(sweep);
    run->hashes = list_hashes(sweep, request->registry);
    run->mode = ks_mode_name(request);
    run->ranks = launch->job->ranks;
    run->started = ks_unix_time_s();
    run->environment = ks_environment_describe();
    run->version = KS_VERSION;
    run->slurm_job = ks_intern(slurm_job ? slurm_job : "");
    return run;
}
