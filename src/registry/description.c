#include "registry/description.h"

#include <errno.h>

#include "model/fault.h"
#include "model/value.h"
#include "registry/interpreter.h"

#define MODULE_GROUP "module"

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

const char *ks_module_fact(const KsModule *module, const char *key)
{
    g_autofree char *fact = g_key_file_get_string(module->description, MODULE_GROUP, key, NULL);
    return ks_intern(fact);
}

gboolean ks_module_has_changed(const KsModule *module)
{
    return hash_code(module) != ks_module_fact(module, "hash");
}

/* `words` are the type, and then the default or the choices. */
static ks_param read_option(KsModule *module, const char *name, char **words)
{
    ks_param option = {ks_intern(name), .min = -INFINITY};
    if (g_str_equal(words[0], "choice")) {
        const char **choices = g_new0(const char *, g_strv_length(words));
        for (int i = 1; words[i]; i++)
            choices[i - 1] = ks_intern(words[i]);
        g_ptr_array_add(module->lists, choices);
        option.type = KS_CHOICE;
        option.choices = choices;
    } else if (g_str_equal(words[0], "float")) {
        option.type = KS_REAL;
        option.fallback.real = g_ascii_strtod(words[1], NULL);
    } else {
        option.type = g_str_equal(words[0], "bool") ? KS_BOOL : KS_INT;
        option.fallback.integer = g_ascii_strtoll(words[1], NULL, 10);
    }
    return option;
}

static const ks_param *read_options(KsModule *module, const char *group)
{
    g_auto(GStrv) keys = g_key_file_get_keys(module->description, group, NULL, NULL);
    ks_param *options = g_new0(ks_param, g_strv_length(keys) + 1), *next = options;
    g_ptr_array_add(module->lists, options);
    for (char **key = keys; *key; key++) {
        if (!g_str_has_prefix(*key, KS_OPTION_PREFIX))
            continue;
        g_auto(GStrv) words =
            g_key_file_get_string_list(module->description, group, *key, NULL, NULL);
        *next++ = read_option(module, *key + strlen(KS_OPTION_PREFIX), words);
    }
    return options;
}

static void read_impl(KsModule *module, const char *group, GArray *impls)
{
    static const char *const gpus[] = {KS_USUAL_GPU, KS_TORCH_BACKEND, NULL};
    g_auto(GStrv) parts = g_strsplit(group, "/", 3);
    g_autofree char *help = g_key_file_get_string(module->description, group, "help", NULL);
    ks_impl impl = {.name = ks_intern(parts[2]),
                    .op = ks_intern(parts[0]),
                    .help = ks_intern(help),
                    .options = read_options(module, group)};
    const char *const own[] = {parts[1], NULL};
    for (const char *const *backend = g_str_equal(parts[1], KS_ANY_GPU) ? gpus : own; *backend;
         backend++) {
        impl.backend = ks_intern(*backend);
        g_array_append_val(impls, impl);
    }
}

GArray *ks_module_described_impls(KsModule *module, GError **error)
{
    const char *refused = ks_module_fact(module, "refused");
    const char *missing = ks_module_fact(module, "missing");
    g_autoptr(GArray) impls = g_array_new(FALSE, FALSE, sizeof(ks_impl));
    g_auto(GStrv) groups = g_key_file_get_groups(module->description, NULL);
    for (char **group = groups; *group; group++)
        if (!g_str_equal(*group, MODULE_GROUP))
            read_impl(module, *group, impls);
    if (refused)
        ks_refuse(error, "%s", refused);
    else if (impls->len == 0)
        ks_refuse(error, "%s: %s", module->path,
                  missing ? missing : "no function here has @ksweep.implementation(...)");
    return impls->len > 0 ? g_steal_pointer(&impls) : NULL;
}
