#include "executor/sensors.h"

#include "model/clock.h"
#include "model/codec.h"

#define INTERVAL_S 1.0

struct KsSensors {
    KsOpenDevice *device;
    KsChannel *channel;
    GThread *thread;
    GAsyncQueue *stop_request;
    GMutex lock; /* for the rest; held while reading */
    double due_s, paused_until_s;
};

static void read_if_due(KsSensors *sensors)
{
    double now_s = ks_now_s();
    if (now_s < sensors->due_s)
        return;
    sensors->due_s = now_s + INTERVAL_S;
    g_autofree KsReading *reading = ks_record_new(&ks_reading_schema);
    if (ks_device_read_sensors(sensors->device, reading))
        ks_channel_send(sensors->channel, KS_CHANNEL_READING,
                        ks_record_encode(&ks_reading_schema, reading));
}

static void *watch(void *data)
{
    KsSensors *sensors = data;
    for (double wait_s = 0; !g_async_queue_timeout_pop(sensors->stop_request, wait_s * 1e6);) {
        G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sensors->lock);
        if (ks_now_s() >= sensors->paused_until_s)
            read_if_due(sensors);
        wait_s = fmax(fmax(sensors->due_s, sensors->paused_until_s) - ks_now_s(), 0.01);
    }
    return NULL;
}

KsSensors *ks_sensors_start(KsOpenDevice *device, KsChannel *channel)
{
    KsSensors *sensors = KS_NEW(KsSensors, device, channel, .stop_request = g_async_queue_new());
    read_if_due(sensors); /* the error counters, before any case can raise them */
    sensors->thread = g_thread_new("sensors", watch, sensors);
    return sensors;
}

void ks_sensors_stop(KsSensors *sensors)
{
    g_async_queue_push(sensors->stop_request, sensors);
    g_thread_join(sensors->thread);
    g_async_queue_unref(sensors->stop_request);
    sensors->due_s = 0;
    read_if_due(sensors); /* the errors of the last second */
    g_free(sensors);
}

void ks_sensors_pause(KsSensors *sensors)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sensors->lock);
    read_if_due(sensors);
    sensors->paused_until_s = ks_now_s() + INTERVAL_S;
}
