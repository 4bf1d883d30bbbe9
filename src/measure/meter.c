#include "measure/meter.h"

#include "model/clock.h"

#define POLL_S 0.015
#define MIN_ENERGY_SPAN_S 0.3 /* a shorter one would be dominated by POLL_S */

typedef struct {
    double time_s, energy_j;
} Step;

struct KsMeter {
    KsOpenDevice *device;
    GThread *thread;
    int stopping;
    int readings;
    ks_sensors
        total; /* sums of power and clock; the highest temperature and throttling; all reasons */
    /* NVML's counter moves ten times a second, so power is taken between two of its steps. */
    double energy_j;
    Step first, last;
};

static ks_sensors sense(KsOpenDevice *device, bool energy)
{
    ks_sensors sensors = {NAN, NAN, NAN, NAN, NAN, 0, NAN, NAN};
    g_mutex_lock(&device->sensing);
    if (device->backend->sense)
        device->backend->sense(device->handle, energy, &sensors);
    g_mutex_unlock(&device->sensing);
    return sensors;
}

gboolean ks_device_read_sensors(KsOpenDevice *device, KsReading *reading)
{
    if (!device->backend || !device->backend->sense)
        return FALSE;
    ks_sensors sensors = sense(device, true);
    ks_errors errors;
    memset(&errors, -1, sizeof errors);
    if (device->backend->count_errors)
        device->backend->count_errors(device->handle, &errors);
    reading->time = ks_unix_time_s();
    reading->power_w = sensors.power_w;
    reading->clock_mhz = sensors.clock_mhz;
    reading->memory_clock_mhz = sensors.memory_clock_mhz;
    reading->temperature_c = sensors.temperature_c;
    reading->memory_temperature_c = sensors.memory_temperature_c;
    reading->throttle = ks_throttle_words(sensors.throttle);
#define FIELD(type, name, ...) reading->name = errors.name;
#include "model/fields/health.def"
#undef FIELD
    return TRUE;
}

void ks_meter_read_once(KsOpenDevice *device, KsResult *result)
{
    ks_sensors sensors = sense(device, false);
    result->clock_mhz = sensors.clock_mhz;
    result->temperature_c = sensors.temperature_c;
    result->throttled = sensors.throttled;
    result->throttle = ks_throttle_words(sensors.throttle);
}

static void take_reading(KsMeter *meter)
{
    double time_s = ks_now_s();
    ks_sensors sensors = sense(meter->device, true);
    if (sensors.energy_j > meter->energy_j) {
        meter->last = (Step){time_s, sensors.energy_j};
        if (meter->first.time_s == 0)
            meter->first = meter->last;
    }
    meter->energy_j = sensors.energy_j;
    meter->readings++;
    meter->total.power_w += sensors.power_w;
    meter->total.clock_mhz += sensors.clock_mhz;
    meter->total.temperature_c = fmax(meter->total.temperature_c, sensors.temperature_c);
    meter->total.throttled = fmax(meter->total.throttled, sensors.throttled);
    meter->total.throttle |= sensors.throttle;
}

static void *watch(void *data)
{
    KsMeter *meter = data;
    do {
        take_reading(meter);
        ks_sleep_s(POLL_S);
    } while (!g_atomic_int_get(&meter->stopping));
    return NULL;
}

KsMeter *ks_meter_start(KsOpenDevice *device)
{
    KsMeter *meter =
        KS_NEW(KsMeter, device, .energy_j = NAN, .total = {.temperature_c = NAN, .throttled = NAN});
    meter->thread = g_thread_new("meter", watch, meter);
    return meter;
}

void ks_meter_stop(KsMeter *meter, KsResult *result)
{
    g_atomic_int_set(&meter->stopping, TRUE);
    g_thread_join(meter->thread);
    double span_s = meter->last.time_s - meter->first.time_s;
    result->power_w = span_s >= MIN_ENERGY_SPAN_S
                          ? (meter->last.energy_j - meter->first.energy_j) / span_s
                          : meter->total.power_w / meter->readings;
    result->clock_mhz = meter->total.clock_mhz / meter->readings;
    result->temperature_c = meter->total.temperature_c;
    result->throttled = meter->total.throttled;
    result->throttle = ks_throttle_words(meter->total.throttle);
    g_free(meter);
}
