#include "registry/description.h"

#include <errno.h>

#include "model/fault.h"
#include "model/value.h"
#include "registry/interpreter.h"
#include "registry/signature.h"

#define MODULE_GROUP "module"
#define OP_PREFIX "op "
#define PARAM_PREFIX "param."

static char *first_match(const char *pattern, const char *text, const char *fallback)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, text, 0, &match) ? g_match_info_fetch(match, 1)
                                                 : g_strdup(fallback);
}

/* A file that cannot be run here still shows its plain decorators, which is enough to give each of
 * its cases a row that says why. */
static void scan_decorators(GKeyFile *description, const char *source)
{
    g_autoptr(GRegex) decorator = g_regex_new(
        "^@[\\w.]*implementation\\(\\s*(?:op\\s*=\\s*)?[\"'](\\w+)(?=(.*?)^(?:@.*?^)?def +(\\w+))",
        G_REGEX_RAW | G_REGEX_MULTILINE | G_REGEX_DOTALL, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(decorator, source, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_auto(GStrv) parts = g_match_info_fetch_all(match);
        g_autofree char *backend = first_match("\\bbackend\\s*=\\s*[\"'](\\w+)", parts[2], "cpu");
        g_autofree char *name = first_match("\\bname\\s*=\\s*[\"'](\\w+)", parts[2], parts[3]);
        g_autofree char *group = g_strjoin("/", parts[1], backend, name, NULL);
        g_key_file_set_string(description, group, "help", "");
    }
}

static void ask_interpreter(GKeyFile *description, const char *module_dir, const char *path)
{
    g_auto(GStrv) environment = g_get_environ();
    g_auto(GStrv) command =
        ks_interpreter_command(module_dir, environment, (const char *[]){"describe", path, NULL});
    g_autofree char *answer = NULL;
    g_autoptr(GError) error = NULL;
    int status = 0;
    if (!g_spawn_sync(NULL, command, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &answer, NULL, &status,
                      &error) ||
        ks_interpreter_was_unfit(status)) {
        const char *cause = !error                               ? NULL
                            : error->code == G_SPAWN_ERROR_NOENT ? g_strerror(ENOENT)
                                                                 : "it is no program";
        g_key_file_set_string(description, MODULE_GROUP, "missing",
                              ks_interpreter_fault(command[0], cause));
        return;
    }
    const char *start = strstr(answer, "[" MODULE_GROUP "]\n"); /* a wrapper may print first */
    if (!start || !g_key_file_load_from_data(description, start, -1, G_KEY_FILE_NONE, NULL))
        g_key_file_set_string(
            description, MODULE_GROUP, "refused",
            ks_intern_printf("%s: %s ended before it had read this file", path, command[0]));
}

static void describe_python(GKeyFile *description, const char *module_dir, const char *path)
{
    g_autofree char *source = NULL;
    g_autoptr(GError) error = NULL;
    if (g_file_get_contents(path, &source, NULL, &error))
        ask_interpreter(description, module_dir, path);
    else
        g_key_file_set_string(description, MODULE_GROUP, "refused", ks_intern(error->message));
    if (g_key_file_has_key(description, MODULE_GROUP, "missing", NULL))
        scan_decorators(description, source);
    g_auto(GStrv) groups = g_key_file_get_groups(description, NULL);
    g_autofree char *missing = g_key_file_get_string(description, MODULE_GROUP, "missing", NULL);
    if (!groups[1] && !g_key_file_has_key(description, MODULE_GROUP, "refused", NULL))
        g_key_file_set_string(
            description, MODULE_GROUP, "refused",
            ks_intern_printf(
                "%s: %s", path,
                missing ? missing
                        : "no function here has @ksweep.implementation(...) or @ksweep.op(...)"));
}

static char *hash_file(const char *path)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    g_autoptr(GBytes) bytes = file ? g_mapped_file_get_bytes(file) : NULL;
    return file ? g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, bytes) : g_strdup("unreadable");
}

/* The SHA-256 of the file; or, where it includes others, of a line with that of each. */
static const char *hash_code(const KsModule *module)
{
    g_auto(GStrv) included =
        g_key_file_get_string_list(module->description, MODULE_GROUP, "includes", NULL, NULL);
    g_autofree char *hash = hash_file(module->path);
    if (!included || !*included)
        return ks_intern(hash);
    g_autoptr(GString) lines = g_string_new(hash);
    for (char **path = included; *path; path++) {
        g_autofree char *next = hash_file(*path);
        g_string_append_printf(lines, "\n%s", next);
    }
    g_autofree char *whole = g_compute_checksum_for_string(G_CHECKSUM_SHA256, lines->str, -1);
    return ks_intern(whole);
}

void ks_module_describe(KsModule *module, const char *module_dir)
{
    module->description = g_key_file_new();
    if (module->is_python)
        describe_python(module->description, module_dir, module->path);
    else if (module->linked->len > 0)
        g_key_file_set_string_list(module->description, MODULE_GROUP, "includes",
                                   (const char *const *)module->linked->pdata, module->linked->len);
    g_key_file_set_string(module->description, MODULE_GROUP, "hash", hash_code(module));
}

static const char *text_at(const KsModule *module, const char *group, const char *key)
{
    g_autofree char *text = g_key_file_get_string(module->description, group, key, NULL);
    return ks_intern(text);
}

const char *ks_module_fact(const KsModule *module, const char *key)
{
    return text_at(module, MODULE_GROUP, key);
}

gboolean ks_module_has_changed(const KsModule *module)
{
    return hash_code(module) != ks_module_fact(module, "hash");
}

/* `words` are the type, and then the default or the choices. An axis may have no default. */
static ks_param read_param(KsModule *module, const char *name, char **words, double min)
{
    ks_param param = {ks_intern(name), .min = min};
    if (g_str_equal(words[0], "axis")) {
        param = (ks_param){param.name, "the length of an axis", KS_INT, !words[1], .min = 1};
        param.fallback.integer = words[1] ? g_ascii_strtoll(words[1], NULL, 10) : 0;
    } else if (g_str_equal(words[0], "choice")) {
        const char **choices = g_new0(const char *, g_strv_length(words));
        for (int i = 1; words[i]; i++)
            choices[i - 1] = ks_intern(words[i]);
        g_ptr_array_add(module->lists, choices);
        param.type = KS_CHOICE;
        param.choices = choices;
    } else if (g_str_equal(words[0], "float")) {
        param.type = KS_REAL;
        param.fallback.real = g_ascii_strtod(words[1], NULL);
    } else {
        param.type = g_str_equal(words[0], "bool") ? KS_BOOL : KS_INT;
        param.fallback.integer = g_ascii_strtoll(words[1], NULL, 10);
    }
    return param;
}

/* An op's parameters or an implementation's options, by the prefix of their keys. */
static const ks_param *read_params(KsModule *module, const char *group, const char *prefix)
{
    double min = g_str_equal(prefix, PARAM_PREFIX) ? 0 : -INFINITY;
    g_auto(GStrv) keys = g_key_file_get_keys(module->description, group, NULL, NULL);
    ks_param *params = g_new0(ks_param, g_strv_length(keys) + 1), *next = params;
    g_ptr_array_add(module->lists, params);
    for (char **key = keys; *key; key++) {
        if (!g_str_has_prefix(*key, prefix))
            continue;
        g_auto(GStrv) words =
            g_key_file_get_string_list(module->description, group, *key, NULL, NULL);
        *next++ = read_param(module, *key + strlen(prefix), words, min);
    }
    return params;
}

static void add_on_backends(GArray *impls, ks_impl impl, const char *named)
{
    static const char *const gpus[] = {KS_USUAL_GPU, KS_TORCH_BACKEND, NULL};
    const char *const own[] = {named, NULL};
    for (const char *const *backend = g_str_equal(named, KS_ANY_GPU) ? gpus : own; *backend;
         backend++) {
        impl.backend = ks_intern(*backend);
        g_array_append_val(impls, impl);
    }
}

GArray *ks_module_described_impls(KsModule *module)
{
    GArray *impls = g_array_new(FALSE, FALSE, sizeof(ks_impl));
    g_auto(GStrv) groups = g_key_file_get_groups(module->description, NULL);
    for (char **group = groups; *group; group++) {
        g_auto(GStrv) parts = g_strsplit(*group, "/", 3);
        if (g_strv_length(parts) == 3)
            add_on_backends(impls,
                            (ks_impl){.name = ks_intern(parts[2]),
                                      .op = ks_intern(parts[0]),
                                      .help = text_at(module, *group, "help"),
                                      .options = read_params(module, *group, KS_OPTION_PREFIX)},
                            parts[1]);
    }
    return impls;
}

GArray *ks_module_described_ops(KsModule *module)
{
    GArray *ops = g_array_new(FALSE, FALSE, sizeof(ks_op));
    g_auto(GStrv) groups = g_key_file_get_groups(module->description, NULL);
    for (char **group = groups; *group; group++) {
        if (!g_str_has_prefix(*group, OP_PREFIX))
            continue;
        ks_op op = {.name = ks_intern(*group + strlen(OP_PREFIX)),
                    .help = text_at(module, *group, "help"),
                    .tier = 1,
                    .params = read_params(module, *group, PARAM_PREFIX),
                    .python = module->path};
        ks_signature_read(&op, module->description, *group, module->lists);
        g_array_append_val(ops, op);
    }
    return ops;
}

GArray *ks_module_described_rivals(KsModule *module)
{
    GArray *impls = g_array_new(FALSE, FALSE, sizeof(ks_impl));
    g_auto(GStrv) groups = g_key_file_get_groups(module->description, NULL);
    for (char **group = groups; *group; group++) {
        g_auto(GStrv) rivals =
            g_key_file_get_string_list(module->description, *group, "rivals", NULL, NULL);
        for (char **rival = rivals; rival && *rival; rival++) {
            g_auto(GStrv) parts = g_strsplit(*rival, "/", 3);
            add_on_backends(impls,
                            (ks_impl){.name = ks_intern(parts[1]),
                                      .op = ks_intern(*group + strlen(OP_PREFIX)),
                                      .help = ks_intern(parts[2])},
                            parts[0]);
        }
    }
    return impls;
}

const char *ks_module_op_origin(const KsModule *module, const char *op)
{
    return text_at(module, ks_intern_printf(OP_PREFIX "%s", op), "origin");
}

void ks_module_drop_shared(KsModule *module, const KsModule *earlier)
{
    g_auto(GStrv) groups = g_key_file_get_groups(module->description, NULL);
    for (char **group = groups; *group; group++) {
        const char *origin = text_at(module, *group, "origin");
        if (origin && origin == text_at(earlier, *group, "origin"))
            g_key_file_remove_group(module->description, *group, NULL);
    }
}
