/* The GError domain of every room. The message is complete: place, cause and way out. */
#pragma once

#include <glib.h>

#define KS_FAULT (ks_fault_quark())

typedef enum {
    KS_FAULT_INPUT,  /* the user can mend it; exit 2 */
    KS_FAULT_SYSTEM, /* the machine let us down; exit 1 */
} KsFault;

enum {
    KS_EXIT_OK = 0,
    KS_EXIT_FAILED = 1,
    KS_EXIT_BAD_INPUT = 2,
    KS_EXIT_INTERRUPTED = 3,
};

GQuark ks_fault_quark(void);

/* These set `error` and return FALSE. */
gboolean ks_set_fault(GError **error, KsFault fault, const char *format, ...) G_GNUC_PRINTF(3, 4);
#define ks_refuse(error, ...) ks_set_fault(error, KS_FAULT_INPUT, __VA_ARGS__)
#define ks_system_fault(error, ...) ks_set_fault(error, KS_FAULT_SYSTEM, __VA_ARGS__)
