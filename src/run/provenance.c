#include "run/provenance.h"

#include "model/clock.h"
#include "model/fault.h"
#include "model/secrets.h"
#include "registry/interpreter.h"
#include "run/environment.h"

static const char *const cpu_units[] = {KS_CPU_UNIT_NAMES};

static const char *command_line(char **argv)
{
    g_autoptr(GString) line = g_string_new("ksweep");
    for (char **word = argv; *word; word++)
        ks_append_quoted(g_string_append_c(line, ' '), *word);
    return ks_redact(line->str);
}

/* `words` ends with NULL, or is NULL. `keep` may be NULL. */
static const char *json_list(char **words, gboolean (*keep)(const char *word))
{
    g_autoptr(GString) list = g_string_new("[");
    for (; words && *words; words++)
        if (!keep || keep(*words))
            ks_append_json(g_string_append(list, list->len > 1 ? ", " : ""), ks_redact(*words));
    return ks_intern(g_string_append_c(list, ']')->str);
}

static const char *list_hashes(const KsSweep *sweep, const KsRegistry *registry)
{
    g_autoptr(GString) lines = g_string_new("");
    const GPtrArray *shapes = ks_sweep_info(sweep)->hashes;
    KS_FOR_EACH (const char, text, shapes)
        g_string_append_printf(lines, "%s\n", text);
    for (char **path = registry->plugins; *path; path++)
        g_string_append_printf(lines, "%s  %s\n", ks_plugin_hash(registry, *path), *path);
    return ks_intern(g_strchomp(lines->str));
}

static void describe_options(KsRun *run, const KsRequest *request)
{
    const char *python = g_getenv(KS_PYTHON_VARIABLE);
    for (char **word = request->words; *word; word++)
        if (!ks_is_assignment(*word))
            run->sweep_file = ks_intern(*word);
    run->assignments = json_list(request->words, ks_is_assignment);
    run->only = json_list(request->only, NULL);
    run->expect = json_list(request->expect, NULL);
    run->plugins = json_list(request->registry->plugins, NULL);
    run->python = ks_intern(python ? python : "");
    run->label = ks_redact(request->label ? request->label : "");
    run->mode = request->replicate.integer ? "replicate" : "spread";
    run->cpu_unit = cpu_units[request->cpu_unit.integer];
    run->share = request->share;
    run->shuffle = request->shuffle;
    run->strict = request->strict;
    run->resume = request->resume;
    run->retry_failed = request->retry_failed;
    run->force = request->force;
    run->duration_s = request->duration_s.real > 0 ? request->duration_s.real : NAN;
    run->silence_s = request->silence_s.real;
    run->max_cases = request->max_cases.integer;
}

KsRun *ks_describe_run(const KsLaunch *launch, const KsSweep *sweep, char **argv)
{
    const KsRequest *request = launch->request;
    const char *slurm_job = g_getenv("SLURM_JOB_ID");
    KsRun *run = ks_record_new(&ks_run_schema);
    describe_options(run, request);
    run->command = command_line(argv);
    run->sweep = ks_redact(ks_sweep_info(sweep)->text);
    run->shorthands = ks_sweep_shorthands(sweep);
    run->hashes = list_hashes(sweep, request->registry);
    run->ranks = launch->job->ranks;
    run->started = ks_unix_time_s();
    ks_environment_describe(&run->environment, &run->environment_names);
    run->version = KS_VERSION;
    run->method = KS_METHOD;
    run->slurm_job = ks_intern(slurm_job ? slurm_job : "");
    return run;
}

static void append_each(GString *line, const char *lead, char **words)
{
    for (; words && *words; words++)
        if (!g_str_has_prefix(*words, "repeats="))
            ks_append_quoted(g_string_append(line, lead), *words);
}

const char *ks_command_of_case(const KsRequest *request, const KsCase *spec)
{
    g_autoptr(GString) line = g_string_new("ksweep run");
    append_each(line, " ", request->words);
    append_each(line, " --plugin ", request->registry->plugins);
    append_each(line, " --python ", (char *[]){(char *)g_getenv(KS_PYTHON_VARIABLE), NULL});
    append_each(line, " --only ", request->only);
    if (request->cpu_unit.integer != KS_UNIT_SOCKET)
        g_string_append_printf(line, " --cpu-unit %s", cpu_units[request->cpu_unit.integer]);
    if (request->max_cases.integer > KS_DEFAULT_MAX_CASES)
        g_string_append_printf(line, " --max-cases %d", (int)request->max_cases.integer);
    return ks_intern_printf("%s repeats=%d --mode replicate --only case_id=%s -o again_%s.h5",
                            line->str, (int)spec->repeat + 1, spec->case_id, spec->case_id);
}

/* A plugin is known by what it defines, whatever its file is called, and by its file's name. One
 * that could not be loaded has measured nothing, and its hash may have lacked what it imports. */
static gboolean has_changed(const KsContents *contents, const KsRegistry *registry,
                            const char *path)
{
    const char *hash = ks_plugin_hash(registry, path);
    g_autofree char *line_end = g_strconcat(strrchr(path, '/'), "\n", NULL);
    gboolean has_namesake = FALSE, was_missing = FALSE;
    KS_FOR_EACH (const KsResult, row, contents->results) {
        const KsRun *run = row && row->run >= 0 ? contents->runs->pdata[row->run] : NULL;
        if (!run || strstr(run->hashes, hash))
            continue;
        gboolean serves = ks_plugin_serves(registry, path, &row->spec);
        if (serves && ks_result_status(row) != KS_UNAVAILABLE)
            return TRUE;
        was_missing |= serves;
        has_namesake |=
            strstr(run->hashes, line_end) || g_str_has_suffix(run->hashes, strrchr(path, '/'));
    }
    return has_namesake && !was_missing;
}

gboolean ks_check_same_plugins(const KsContents *contents, const KsRegistry *registry,
                               GError **error)
{
    for (char **path = registry->plugins; *path; path++)
        if (has_changed(contents, registry, *path))
            return ks_refuse(error,
                             "plugin %s has changed since these results were begun, or code that "
                             "it loads has; restore it, or measure into another file with -o",
                             *path);
    return TRUE;
}
