#include "model/fault.h"

G_DEFINE_QUARK(ksweep_fault, ks_fault)

gboolean ks_set_fault(GError **error, KsFault fault, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(KS_FAULT, fault, format, arguments));
    va_end(arguments);
    return FALSE;
}
