#include "view/say.h"

#include <unistd.h>

#include "model/fault.h"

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

void ks_say_warnings(const GPtrArray *texts)
{
    for (guint i = 0; i < texts->len; i++)
        ks_say("warning: %s", (const char *)texts->pdata[i]);
}

int ks_say_error(const GError *error)
{
    ks_say("%s", error->message);
    return g_error_matches(error, KS_FAULT, KS_FAULT_SYSTEM) ? KS_EXIT_FAILED : KS_EXIT_BAD_INPUT;
}
