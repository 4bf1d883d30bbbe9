/* The request to stop: SIGUSR1, SIGINT or SIGTERM on this rank, or word of one on another. */
#pragma once

#include <glib.h>

/* Holds the signals back, in this thread and in all that it starts, until it listens. */
void ks_stop_defer(void);

/* From now on the signals only set the flag, and cut short a sleep. */
void ks_stop_listen(void);

void ks_stop_request(void);
gboolean ks_stop_requested(void);

/* Whether this rank has had SIGTERM, which mpirun also sends when another rank dies. */
gboolean ks_stop_was_terminate(void);
