/* Confines the calling thread, and all that it starts later, to some logical CPUs. */
#pragma once

#include <glib.h>

/* Does nothing if `count` is 0. Fails unless it gets every one of them. */
gboolean ks_bind_to_cpus(const int *cpus, int count, GError **error);
