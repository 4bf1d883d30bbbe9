#include "cli/options.h"

#include "cli/paths.h"
#include "cluster/job.h"
#include "model/fault.h"
#include "model/scalar.h"
#include "model/suggest.h"
#include "placement/cpu_unit.h"
#include "registry/interpreter.h"

/* A condition of --only that asks for the backend, alone or in a list. */
#define NAMES_TORCH "^\\s*backend\\s*=.*\\b(?i)" KS_TORCH_BACKEND "\\b"

/* Texts are taken as file names are: as bytes, whatever the locale. */
#define FLAG(member) G_OPTION_ARG_NONE, offsetof(KsOptions, member), NULL
#define TEXT(member) G_OPTION_ARG_FILENAME, offsetof(KsOptions, member), NULL
#define LIST(member) G_OPTION_ARG_FILENAME_ARRAY, offsetof(KsOptions, member), NULL
#define TYPED(member, ...)                                                                         \
    G_OPTION_ARG_FILENAME, offsetof(KsOptions, member), &(const ks_param)                          \
    {                                                                                              \
        __VA_ARGS__                                                                                \
    }

typedef struct {
    const char *name;
    char letter;
    unsigned commands;
    GOptionArg kind;
    size_t offset;
    const ks_param *typed; /* reads the text into a ks_value, or is NULL */
    const char *placeholder, *help;
} Option;

static const Option table[] = {
    {"output", 'o', KS_RUN, TEXT(request.output), "FILE.h5", "the results file (results.h5)"},
    {"resume", 0, KS_RUN, FLAG(request.resume), NULL, "measure only what the file has no row for"},
    {"retry-failed", 0, KS_RUN, FLAG(request.retry_failed), NULL,
     "resume, and measure failed and oom cases again"},
    {"force", 0, KS_RUN, FLAG(request.force), NULL, "overwrite the results file"},
    {"mode", 0, KS_RUN, TYPED(request.replicate, KS_ONE_OF("spread", "replicate")), "MODE",
     "spread: each case once per device model (default); replicate: on every device"},
    {"cpu-unit", 0, KS_RUN | KS_DEVICES, TYPED(request.cpu_unit, KS_ONE_OF(KS_CPU_UNIT_NAMES)),
     "UNIT", "what one rank measures on: socket (default), node, numa or core"},
    {"share", 0, KS_RUN | KS_DEVICES, FLAG(request.share), NULL,
     "let several ranks measure on one device"},
    {"shuffle", 0, KS_RUN, FLAG(request.shuffle), NULL,
     "order each repeat at random, not dearest first"},
    {"strict", 0, KS_RUN, FLAG(request.strict), NULL, "exit 1 if a case was skipped"},
    {"expect", 0, KS_RUN | KS_DEVICES, LIST(request.expect), "BACKEND=COUNT",
     "exit 1 if fewer devices measure"},
    {"silence", 0, KS_RUN,
     TYPED(request.silence_s, .type = KS_SECONDS, .fallback.real = 60, .min = 1), "TIME",
     "give up a rank that is silent this long (60s)"},
    {"duration", 0, KS_RUN, TYPED(request.duration_s, .type = KS_SECONDS, .min = 1e-3, .max = 1e8),
     "TIME", "go through the sweep again and again, until this time is spent"},
    {"label", 0, KS_RUN, TEXT(request.label), "TEXT", "a name for this run, which reports use"},
    {"quiet", 'q', KS_RUN, FLAG(request.quiet), NULL, "print no progress"},
    {"verbose", 'v', KS_RUN | KS_DEVICES, FLAG(request.verbose), NULL,
     "say what each rank and executor is doing"},
    {"only", 0, KS_RUN | KS_PLAN | KS_SHOW, LIST(request.only), "KEY=VALUE",
     "keep only what matches; also KEY!=VALUE"},
    {"max-cases", 0, KS_RUN | KS_PLAN,
     TYPED(request.max_cases, .type = KS_INT, .fallback = {KS_DEFAULT_MAX_CASES}, .min = 1,
           .max = 1e9),
     "COUNT", "refuse a larger sweep (1000000)"},
    {"by", 0, KS_RUN | KS_SHOW, TEXT(request.by), "COLUMN",
     "print this column's variants side by side"},
    {"baseline", 0, KS_RUN | KS_SHOW, TEXT(request.baseline), "VALUE",
     "the variant to compare with (the first)"},
    {"format", 0, KS_PLAN | KS_SHOW | KS_DEVICES, TYPED(format, KS_ONE_OF("table", "csv", "json")),
     "FORMAT", "table (default), csv or json"},
    {"plugin", 0, ~0U, LIST(plugins), "FILE",
     "load ops, backends and implementations from FILE.so, or kernels from FILE.py"},
    {"python", 0, ~0U, TEXT(python), "PATH",
     "the interpreter for Python kernels and PyTorch ($" KS_PYTHON_VARIABLE ", or python3)"},
};

static void *member_of(KsOptions *options, const Option *option)
{
    return (char *)options + option->offset;
}

static void suggest_option(KsCommand command, char **argv, GError **error)
{
    const char *names[G_N_ELEMENTS(table) + 1] = {NULL};
    int count = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(table); i++)
        if (table[i].commands & command)
            names[count++] = table[i].name;
    for (char **word = argv; *word; word++) {
        g_autofree char *name = g_strndup(*word, strcspn(*word, "="));
        if (g_str_has_prefix(name, "--") && !g_strv_contains(names, name + 2)) {
            const char *nearest = ks_nearest(name + 2, names);
            g_clear_error(error);
            ks_refuse(error, "%s has no option %s; %s%s%s", argv[0], name,
                      nearest ? "did you mean --" : "see --help", nearest ? nearest : "",
                      nearest ? "?" : "");
            return;
        }
    }
}

static gboolean read_typed(KsOptions *options, char **texts, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(table); i++) {
        g_autofree char *text = texts[i];
        if (!table[i].typed)
            continue;
        ks_value *value = member_of(options, &table[i]);
        *value = table[i].typed->fallback;
        if (text && !*error && !ks_scalar_parse(table[i].typed, text, value, error))
            g_prefix_error(error, "--%s: ", table[i].name);
    }
    return !*error;
}

gboolean ks_options_parse(KsOptions *options, KsCommand command, char **argv, const KsUsage *usage,
                          GError **error)
{
    *options = (KsOptions){.argv = argv};
    char *texts[G_N_ELEMENTS(table)] = {NULL};
    GOptionEntry entries[G_N_ELEMENTS(table) + 2] = {{G_OPTION_REMAINING,
                                                      .arg = G_OPTION_ARG_FILENAME_ARRAY,
                                                      .arg_data = &options->request.words}};
    for (size_t i = 0, count = 1; i < G_N_ELEMENTS(table); i++) {
        const Option *option = &table[i];
        void *target = option->typed ? &texts[i] : member_of(options, option);
        if (option->commands & command)
            entries[count++] =
                (GOptionEntry){option->name, option->letter,     0, option->kind, target,
                               option->help, option->placeholder};
    }
    g_autofree char *program = g_strconcat("ksweep ", argv[0], NULL);
    g_set_prgname(program);
    g_autoptr(GOptionContext) context = g_option_context_new(usage->arguments);
    g_option_context_set_summary(context, usage->summary);
    g_option_context_add_main_entries(context, entries, NULL);
    g_auto(GStrv) consumed = g_strdupv(argv);
    if (!g_option_context_parse_strv(context, &consumed, error)) {
        suggest_option(command, argv, error);
        return FALSE;
    }
    if (!options->request.words)
        options->request.words = g_new0(char *, 1);
    if (!read_typed(options, texts, error))
        return FALSE;
    guint count = g_strv_length(options->request.words);
    if (usage->takes && (count < usage->least || count > usage->most))
        return ks_refuse(error, "this command takes %s; see `%s --help`", usage->takes, program);
    if (options->python)
        g_setenv(KS_PYTHON_VARIABLE, options->python, TRUE);
    g_autofree char *module_dir = ks_module_dir();
    options->request.registry =
        ks_registry_new(module_dir, (const char *const *)options->plugins, error);
    gboolean is_told_later = command & (KS_RUN | KS_DEVICES) && !ks_job_is_first();
    return options->request.registry &&
           (is_told_later || ks_registry_describe_plugins(options->request.registry, NULL, error));
}

void ks_options_clear(KsOptions *options)
{
    for (size_t i = 0; i < G_N_ELEMENTS(table); i++) {
        if (table[i].kind == G_OPTION_ARG_FILENAME_ARRAY)
            g_strfreev(*(char ***)member_of(options, &table[i]));
        else if (table[i].kind == G_OPTION_ARG_FILENAME && !table[i].typed)
            g_free(*(char **)member_of(options, &table[i]));
    }
    g_strfreev(options->request.words);
    g_clear_pointer(&options->request.registry, ks_registry_free);
}

KsSweep *ks_options_read_sweep(const KsOptions *options, GError **error)
{
    g_autofree char *path = NULL;
    g_autoptr(GPtrArray) assignments = g_ptr_array_new();
    for (char **word = options->request.words; *word; word++) {
        if (ks_is_assignment(*word)) {
            g_ptr_array_add(assignments, *word);
        } else if (path) {
            ks_refuse(error, "\"%s\" is neither KEY=VALUE nor the one sweep file, which is %s",
                      *word, path);
            return NULL;
        } else if (!(path = ks_find_sweep(*word, error))) {
            return NULL;
        }
    }
    g_ptr_array_add(assignments, NULL);
    KsSweep *sweep =
        ks_sweep_read(options->request.registry, path, (const char *const *)assignments->pdata,
                      options->request.max_cases.integer, error);
    for (char **only = options->request.only; sweep && only && *only; only++)
        if (g_regex_match_simple(NAMES_TORCH, *only, G_REGEX_RAW, 0))
            ks_sweep_take_torch(sweep);
    return sweep;
}
