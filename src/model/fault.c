#include "model/fault.h"

G_DEFINE_QUARK(ksweep_fault, ks_fault)

gboolean ks_refuse(GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(KS_FAULT, KS_FAULT_INPUT, format, arguments));
    va_end(arguments);
    return FALSE;
}

gboolean ks_system_fault(GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(KS_FAULT, KS_FAULT_SYSTEM, format, arguments));
    va_end(arguments);
    return FALSE;
}
