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
    KsBark bark;
    void *data;
    pthread_t watched;
    GThread *thread;
    GAsyncQueue *dismissal;
    struct sigaction displaced[G_N_ELEMENTS(fatal_signals)];
    int renewed, frozen, fatal_signal; /* atomic */
} Watchdog;

static Watchdog dog;

static void freeze(int number)
{
    if (number == SIGRTMIN)
        g_atomic_int_set(&dog.frozen, TRUE);
    else
        g_atomic_int_set(&dog.fatal_signal, number);
    for (;;)
        pause();
}

static void take_over(void)
{
    ks_handle_signal(SIGRTMIN, freeze);
    pthread_kill(dog.watched, SIGRTMIN);
    KsDeadline deadline = ks_deadline_in(FREEZE_WAIT_S);
    while (!g_atomic_int_get(&dog.frozen) && !ks_deadline_passed(&deadline))
        ks_sleep_s(1e-3);
    for (size_t i = 0; i < G_N_ELEMENTS(fatal_signals); i++)
        ks_handle_signal(fatal_signals[i], SIG_DFL);
    dog.bark(g_atomic_int_get(&dog.fatal_signal), dog.data);
}

static void *watch(void *unused)
{
    KsDeadline deadline = ks_deadline_in(dog.timeout_s);
    while (!g_async_queue_timeout_pop(dog.dismissal, LOOK_INTERVAL_US)) {
        if (ks_stop_requested())
            deadline.left_s = MIN(deadline.left_s, KS_STOP_GRACE_S);
        else if (g_atomic_int_compare_and_exchange(&dog.renewed, TRUE, FALSE))
            deadline = ks_deadline_in(dog.timeout_s);
        if (ks_deadline_passed(&deadline) || g_atomic_int_get(&dog.fatal_signal))
            take_over();
    }
    return NULL;
}

void ks_watchdog_start(double timeout_s, KsBark bark, void *data)
{
    dog = (Watchdog){timeout_s, bark, data, pthread_self(), .dismissal = g_async_queue_new()};
    for (size_t i = 0; i < G_N_ELEMENTS(fatal_signals); i++)
        sigaction(fatal_signals[i], &(struct sigaction){.sa_handler = freeze}, &dog.displaced[i]);
    dog.thread = g_thread_new("watchdog", watch, NULL);
}

void ks_watchdog_renew(void)
{
    g_atomic_int_set(&dog.renewed, TRUE);
}

void ks_watchdog_stop(void)
{
    g_async_queue_push(dog.dismissal, &dog);
    g_thread_join(dog.thread);
    g_async_queue_unref(dog.dismissal);
    for (size_t i = 0; i < G_N_ELEMENTS(fatal_signals); i++)
        sigaction(fatal_signals[i], &dog.displaced[i], NULL);
}
