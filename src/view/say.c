#include "view/say.h"

#include <unistd.h>

#include "model/fault.h"
#include "model/value.h"

#define MAX_WARNINGS 200

static GHashTable *warned;
static GString *warnings;

void ks_make_printable(char *text)
{
    for (; *text; text++) {
        if (text[0] == '\xc2' && (guchar)text[1] >= 0x80 && (guchar)text[1] < 0xa0)
            text[0] = text[1] = ' ';
        else if (g_ascii_iscntrl(*text))
            *text = ' ';
    }
}

void ks_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    ks_make_printable(text);
    /* On a terminal, this may be written over the progress line. */
    fprintf(stderr, "%sksweep: %s\n", isatty(STDERR_FILENO) ? "\r\033[K" : "", text);
}

void ks_warn(const char *format, ...)
{
    if (!warned) {
        warned = g_hash_table_new(g_str_hash, g_str_equal);
        warnings = g_string_new("");
    }
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_hash_table_size(warned) < MAX_WARNINGS
                                ? g_strdup_vprintf(format, arguments)
                                : g_strdup("further warnings are left out");
    va_end(arguments);
    ks_make_printable(text);
    if (g_hash_table_contains(warned, text))
        return;
    ks_say("warning: %s", text);
    g_string_append_printf(warnings, "%s%s", warnings->len ? "\n" : "", text);
    g_hash_table_add(warned, g_steal_pointer(&text));
}

void ks_warn_of(const char *text)
{
    ks_warn("%s", text);
}

const char *ks_warnings_said(void)
{
    return warnings ? warnings->str : "";
}

static void say_debug(const char *domain, GLogLevelFlags level, const char *text, void *speaker)
{
    ks_say("%s: %s", (const char *)speaker, text);
}

void ks_say_debug_as(const char *speaker)
{
    g_log_set_handler(NULL, G_LOG_LEVEL_DEBUG, say_debug, (char *)speaker);
}

void ks_say_warnings(const GPtrArray *texts)
{
    KS_FOR_EACH (const char, text, texts)
        ks_warn_of(text);
}

int ks_say_error(const GError *error)
{
    ks_say("%s", error->message);
    return g_error_matches(error, KS_FAULT, KS_FAULT_SYSTEM) ? KS_EXIT_FAILED : KS_EXIT_BAD_INPUT;
}

const char *ks_duration_text(double duration_s)
{
    if (duration_s < 90)
        return ks_intern_printf("%.0f s", ceil(duration_s));
    if (duration_s < 2 * 3600)
        return ks_intern_printf("%.0f min", duration_s / 60);
    return ks_intern_printf("%.1f h", duration_s / 3600);
}
