#include "cluster/stop.h"

#include "executor/signals.h"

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

void ks_stop_defer(void)
{
    sigset_t set = ks_stop_signals();
    pthread_sigmask(SIG_BLOCK, &set, NULL);
}

static void do_nothing(int number)
{
}

void ks_stop_listen(void)
{
    ks_handle_stop_signals(on_signal);
    ks_notice_suspensions(0);
    /* A log that nobody reads any more, or a file size limit, is an error to handle. */
    ks_handle_signal(SIGPIPE, do_nothing);
    ks_handle_signal(SIGXFSZ, do_nothing);
}
