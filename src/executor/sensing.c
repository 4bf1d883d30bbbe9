#include "executor/sensing.h"

#include "model/clock.h"
#include "model/codec.h"

#define INTERVAL_S 1.0

struct KsSensing {
    KsOpenDevice *device;
    KsChannel *channel;
    GThread *thread;
    GAsyncQueue *dismissal;
    GMutex lock; /* for the rest; held while reading */
    double due_s, hushed_until_s;
};

static void read_if_due(KsSensing *sensing)
{
    double now_s = ks_now_s();
    if (now_s < sensing->due_s)
        return;
    sensing->due_s = now_s + INTERVAL_S;
    g_autofree KsReading *reading = ks_reading_new();
    if (ks_device_read_sensors(sensing->device, reading))
        ks_channel_send(sensing->channel, KS_NOTE_READING,
                        ks_record_encode(&ks_reading_schema, reading));
}

static void *watch(void *data)
{
    KsSensing *sensing = data;
    for (double wait_s = 0; !g_async_queue_timeout_pop(sensing->dismissal, wait_s * 1e6);) {
        G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sensing->lock);
        if (ks_now_s() >= sensing->hushed_until_s)
            read_if_due(sensing);
        wait_s = fmax(fmax(sensing->due_s, sensing->hushed_until_s) - ks_now_s(), 0.01);
    }
    return NULL;
}

KsSensing *ks_sensing_start(KsOpenDevice *device, KsChannel *channel)
{
    KsSensing *sensing = g_new(KsSensing, 1);
    *sensing = (KsSensing){device, channel, .dismissal = g_async_queue_new()};
    read_if_due(sensing); /* the error counters, before any case can raise them */
    sensing->thread = g_thread_new("sensing", watch, sensing);
    return sensing;
}

void ks_sensing_stop(KsSensing *sensing)
{
    g_async_queue_push(sensing->dismissal, sensing);
    g_thread_join(sensing->thread);
    g_async_queue_unref(sensing->dismissal);
    g_free(sensing);
}

void ks_sensing_hush(KsSensing *sensing)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sensing->lock);
    read_if_due(sensing);
    sensing->hushed_until_s = ks_now_s() + INTERVAL_S;
}
