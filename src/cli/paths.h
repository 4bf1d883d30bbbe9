/* Finds the rest of ksweep from where the program is, so that an installed tree can be moved. */
#pragma once

#include <glib.h>

char *ks_module_dir(void);

/* The shipped sweep of that name, or else `name` itself. A bare name that a file in the working
 * folder has too is refused. */
char *ks_find_sweep(const char *name, GError **error);
