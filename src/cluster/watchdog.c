#include "cluster/watchdog.h"

#include <pthread.h>
#include <unistd.h>

#include "cluster/stop.h"
#include "executor/deadline.h"
#include "executor/signals.h"

#define LOOK_INTERVAL_US 50000
#define FREEZE_WAIT_S 0.1 /* a thread that takes no signal is in a driver, and so not in MPI */

static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};

typedef struct {
    double timeout_s;
    KsOnTimeout on_timeout;
    void *data;
    pthread_t watched;
    GThread *thread;
    GAsyncQueue *stop_request;
    struct sigaction displaced[G_N_ELEMENTS(fatal_signals)];
    int renewed, frozen, fatal_signal; /* atomic */
} Watchdog;

static Watchdog watchdog;

static void freeze(int number)
{
    if (number == SIGRTMIN)
        g_atomic_int_set(&watchdog.frozen, TRUE);
    else
        g_atomic_int_set(&watchdog.fatal_signal, number);
    for (;;)
        pause();
}

static void take_over(void)
{
    ks_handle_signal(SIGRTMIN, freeze);
    pthread_kill(watchdog.watched, SIGRTMIN);
    KsDeadline deadline = ks_deadline_in(FREEZE_WAIT_S);
    while (!g_atomic_int_get(&watchdog.frozen) && !ks_deadline_passed(&deadline))
        ks_sleep_s(1e-3);
    for (size_t i = 0; i < G_N_ELEMENTS(fatal_signals); i++)
        ks_handle_signal(fatal_signals[i], SIG_DFL);
    watchdog.on_timeout(g_atomic_int_get(&watchdog.fatal_signal), watchdog.data);
}

static void *watch(void *unused)
{
    KsDeadline deadline = ks_deadline_in(watchdog.timeout_s);
    while (!g_async_queue_timeout_pop(watchdog.stop_request, LOOK_INTERVAL_US)) {
        if (ks_stop_requested())
            deadline.left_s = MIN(deadline.left_s, KS_STOP_GRACE_S);
        else if (g_atomic_int_compare_and_exchange(&watchdog.renewed, TRUE, FALSE))
            deadline = ks_deadline_in(watchdog.timeout_s);
        if (ks_deadline_passed(&deadline) || g_atomic_int_get(&watchdog.fatal_signal))
            take_over();
    }
    return NULL;
}

void ks_watchdog_start(double timeout_s, KsOnTimeout on_timeout, void *data)
{
    watchdog = (Watchdog){timeout_s, on_timeout, data, pthread_self(),
                          .stop_request = g_async_queue_new()};
    for (size_t i = 0; i < G_N_ELEMENTS(fatal_signals); i++)
        sigaction(fatal_signals[i], &(struct sigaction){.sa_handler = freeze},
                  &watchdog.displaced[i]);
    watchdog.thread = g_thread_new("watchdog", watch, NULL);
}

void ks_watchdog_renew(void)
{
    g_atomic_int_set(&watchdog.renewed, TRUE);
}

void ks_watchdog_stop(void)
{
    g_async_queue_push(watchdog.stop_request, &watchdog);
    g_thread_join(watchdog.thread);
    g_async_queue_unref(watchdog.stop_request);
    for (size_t i = 0; i < G_N_ELEMENTS(fatal_signals); i++)
        sigaction(fatal_signals[i], &watchdog.displaced[i], NULL);
}
