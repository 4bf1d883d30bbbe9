/* The input is a sweep file, then after an @@ the command line's words, a line each, and after
 * another those of --only. */
#include "plan.h"

#include <stdint.h>

static char **split_lines(const char *text)
{
    return g_strsplit(text ? text : "", "\n", 16);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);
    g_auto(GStrv) parts = g_strsplit(text, "@@", 3);
    guint count = g_strv_length(parts);
    g_auto(GStrv) assignments = split_lines(count > 1 ? g_strstrip(parts[1]) : NULL);
    g_auto(GStrv) only = split_lines(count > 2 ? g_strstrip(parts[2]) : NULL);
    fuzz_plan(count > 0 && *parts[0] ? parts[0] : NULL, "name,n,batch\na,8,2\nb,16,\n",
              (const char *const *)assignments, (const char *const *)only);
    return 0;
}
