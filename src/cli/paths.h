/* Finds the rest of ksweep from where the program is, so that an installed tree can be moved. */
#pragma once

char *ks_module_dir(void);

/* `name` itself if there is such a file; otherwise the shipped sweep of that name, if any. */
char *ks_find_sweep(const char *name);
