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

void ks_stop_listen(void)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigemptyset(&action.sa_mask);
    sigprocmask(SIG_SETMASK, &action.sa_mask, NULL); /* whatever started us may have blocked them */
    /* A log that nobody reads any more, or a file size limit, is an error to handle. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}
