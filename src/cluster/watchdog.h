/* A thread that takes over when the main one hangs or crashes in a collective, where nothing else
 * can reach it. A process has one at a time. */
#pragma once

#include <glib.h>

/* For a collective to end after a request to stop; mpirun allows 1 s in all. */
#define KS_STOP_GRACE_S 0.5

/* Must not return. It may call MPI, since the main thread is
 * frozen for good. No standard promises an answer, so whoever
 * waits for one sets an alarm. `fatal_signal` is 0 unless the process crashed. */
typedef void (*KsOnTimeout)(int fatal_signal, void *data);

/* Calls it on a crash, `timeout_s` after the last renewal, or soon after a request to stop. */
void ks_watchdog_start(double timeout_s, KsOnTimeout on_timeout, void *data);
void ks_watchdog_renew(void);
void ks_watchdog_stop(void);
