#include "cluster/watchdog.h"

#include "cluster/stop.h"
#include "model/clock.h"

#define LOOK_INTERVAL_US 100000

struct KsWatchdog {
    double deadline_s, grace_s;
    KsBark bark;
    void *data;
    GThread *thread;
    GAsyncQueue *dismissal;
};

static void *watch(void *data)
{
    KsWatchdog *watchdog = data;
    gboolean interrupted = FALSE;
    while (!g_async_queue_timeout_pop(watchdog->dismissal, LOOK_INTERVAL_US)) {
        if (!interrupted && ks_stop_requested()) {
            interrupted = TRUE;
            watchdog->deadline_s = ks_now_s() + watchdog->grace_s;
        }
        if (ks_now_s() >= watchdog->deadline_s)
            watchdog->bark(interrupted, watchdog->data);
    }
    return NULL;
}

KsWatchdog *ks_watchdog_start(double timeout_s, double grace_s, KsBark bark, void *data)
{
    KsWatchdog *watchdog = g_new(KsWatchdog, 1);
    *watchdog =
        (KsWatchdog){ks_now_s() + timeout_s, grace_s, bark, data, .dismissal = g_async_queue_new()};
    watchdog->thread = g_thread_new("watchdog", watch, watchdog);
    return watchdog;
}

void ks_watchdog_stop(KsWatchdog *watchdog)
{
    g_async_queue_push(watchdog->dismissal, watchdog);
    g_thread_join(watchdog->thread);
    g_async_queue_unref(watchdog->dismissal);
    g_free(watchdog);
}
