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

/* Both set `error` and return FALSE. */
gboolean ks_refuse(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
gboolean ks_system_fault(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
