#include "cli/paths.h"

#include <glib.h>
#include <string.h>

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

char *ks_find_sweep(const char *name)
{
    if (strchr(name, '/') || g_file_test(name, G_FILE_TEST_IS_REGULAR))
        return g_strdup(name);
    g_autofree char *folder = under_prefix(KS_DATA_DIR "/sweeps");
    g_autofree char *shipped =
        g_strconcat(folder, "/", name, g_str_has_suffix(name, ".yaml") ? "" : ".yaml", NULL);
    return g_strdup(g_file_test(shipped, G_FILE_TEST_EXISTS) ? shipped : name);
}
