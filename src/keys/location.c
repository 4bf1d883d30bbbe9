#include "keys/location.h"

#include "model/fault.h"
#include "model/suggest.h"

#define MAX_WARNINGS 100

static char *locate(KsLocation location, const char *format, va_list arguments)
{
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    if (location.file && location.line)
        return g_strdup_printf("%s:%d: %s", location.file, location.line, cause);
    return g_strdup_printf("%s: %s", location.file ? location.file : "command line", cause);
}

gboolean ks_refuse_at(GError **error, KsLocation location, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = locate(location, format, arguments);
    va_end(arguments);
    return ks_refuse(error, "%s", line);
}

gboolean ks_refuse_name(GError **error, KsLocation location, const char *lead, const char *typed,
                        GPtrArray *names)
{
    g_ptr_array_add(names, NULL);
    const char *hint = ks_suggest(typed, (const char *const *)names->pdata);
    g_ptr_array_remove_index(names, names->len - 1);
    return ks_refuse_at(error, location, "%s \"%s\"; %s", lead, typed, hint);
}

gboolean ks_prefix_location(GError **error, KsLocation location, const char *key)
{
    if (!error)
        return FALSE;
    g_autoptr(GError) cause = g_steal_pointer(error);
    return ks_refuse_at(error, location, "%s: %s", key, cause->message);
}

void ks_warn_at(GPtrArray *warnings, KsLocation location, const char *format, ...)
{
    if (warnings->len == MAX_WARNINGS)
        g_ptr_array_add(warnings, g_strdup("further warnings are left out"));
    if (warnings->len > MAX_WARNINGS)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = locate(location, format, arguments);
    va_end(arguments);
    if (!ks_names_have(warnings, line))
        g_ptr_array_add(warnings, g_steal_pointer(&line));
}
