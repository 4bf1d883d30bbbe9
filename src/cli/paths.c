#include "cli/paths.h"

#include "model/fault.h"

static char *under_prefix(const char *relative)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *path = g_build_filename(program, "..", "..", relative, NULL);
    return g_canonicalize_filename(path, NULL);
}

char *ks_module_dir(void)
{
    return under_prefix(KS_MODULE_DIR);
}

static gboolean is_same_file(const char *a, const char *b)
{
    g_autofree char *real_a = realpath(a, NULL), *real_b = realpath(b, NULL);
    return g_strcmp0(real_a, real_b) == 0;
}

char *ks_find_sweep(const char *name, GError **error)
{
    g_autofree char *folder = under_prefix(KS_DATA_DIR "/sweeps");
    gboolean has_ending = g_str_has_suffix(name, ".yaml");
    g_autofree char *shipped = g_strconcat(folder, "/", name, has_ending ? "" : ".yaml", NULL);
    if (strchr(name, '/') || !g_file_test(shipped, G_FILE_TEST_EXISTS))
        return g_strdup(name);
    for (const char *const *end = (const char *[]){"", ".yaml", ".yml", NULL}; *end; end++) {
        g_autofree char *own = g_strconcat(name, *end, NULL);
        if (!g_file_test(own, G_FILE_TEST_IS_REGULAR) || is_same_file(own, shipped))
            continue;
        if (has_ending && !**end)
            return g_strdup(name);
        ks_refuse(error,
                  "\"%s\" is ambiguous: write ./%s for the file in this folder, or %s for the one "
                  "that ksweep ships",
                  name, own, shipped);
        return NULL;
    }
    return g_steal_pointer(&shipped);
}
