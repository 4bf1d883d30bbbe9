#include "executor/signals.h"

#include <unistd.h>

static const int stop_signals[] = {SIGUSR1, SIGINT, SIGTERM};
static int suspended;
static pid_t owner;

sigset_t ks_stop_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < G_N_ELEMENTS(stop_signals); i++)
        sigaddset(&set, stop_signals[i]);
    return set;
}

void ks_handle_signal(int number, void (*handler)(int))
{
    sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL);
}

void ks_handle_stop_signals(void (*handler)(int))
{
    for (size_t i = 0; i < G_N_ELEMENTS(stop_signals); i++)
        ks_handle_signal(stop_signals[i], handler);
    sigset_t set = ks_stop_signals();
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

static void on_continue(int number)
{
    if (owner && getppid() != owner)
        kill(0, SIGKILL);
    g_atomic_int_set(&suspended, TRUE);
}

void ks_notice_suspensions(pid_t parent)
{
    owner = parent;
    ks_handle_signal(SIGCONT, on_continue);
}

gboolean ks_was_suspended(void)
{
    return g_atomic_int_compare_and_exchange(&suspended, TRUE, FALSE);
}
