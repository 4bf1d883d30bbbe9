#include "cluster/stop.h"

#include <signal.h>

static int requested, terminated;

void ks_stop_request(void)
{
    g_atomic_int_set(&requested, TRUE);
}

gboolean ks_stop_requested(void)
{
    return g_atomic_int_get(&requested);
}

gboolean ks_stop_was_terminate(void)
{
    return g_atomic_int_get(&terminated);
}

static void on_signal(int number)
{
    if (number == SIGTERM)
        g_atomic_int_set(&terminated, TRUE);
    ks_stop_request();
}

static const int stop_signals[] = {SIGUSR1, SIGINT, SIGTERM};

static void mask_stop_signals(int how)
{
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < G_N_ELEMENTS(stop_signals); i++)
        sigaddset(&set, stop_signals[i]);
    pthread_sigmask(how, &set, NULL);
}

void ks_stop_defer(void)
{
    mask_stop_signals(SIG_BLOCK);
}

void ks_stop_listen(void)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < G_N_ELEMENTS(stop_signals); i++)
        sigaction(stop_signals[i], &action, NULL);
    mask_stop_signals(SIG_UNBLOCK);
    /* A log that nobody reads any more, or a file size limit, is an error to handle. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}
