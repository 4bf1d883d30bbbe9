/* The signals that stop a run: SIGUSR1, SIGINT and SIGTERM. Launchers send them to a rank's
 * children too. */
#pragma once

#include <glib.h>
#include <signal.h>

sigset_t ks_stop_signals(void);

/* Has `handler` take them, and unblocks them in this thread. Unlike a signal that is blocked or
 * ignored, one with a handler is back to normal in any program that a kernel starts. */
void ks_handle_stop_signals(void (*handler)(int));

/* System calls go on afterwards. */
void ks_handle_signal(int number, void (*handler)(int));

#define KS_SUSPENDED "the job was suspended during the case"

/* From now on, notes that this process has been suspended, which spoils what it was timing. Unless
 * `parent` is 0, a SIGCONT that finds it gone ends this process and its group. */
void ks_notice_suspensions(pid_t parent);

/* Whether it has been, since this was last asked. */
gboolean ks_was_suspended(void);
