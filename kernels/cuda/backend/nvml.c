#include "cuda/backend/nvml.h"

#include <dlfcn.h>

/* The few facts of nvml.h that are needed, since not every toolkit has that header. Every call
 * returns 0 for success. */
enum { CLOCK_SM = 1, TEMPERATURE_GPU = 0 };
enum {
    POWER_CAP = 0x4,
    HARDWARE_SLOWDOWN = 0x8,
    SOFTWARE_THERMAL = 0x20,
    HARDWARE_THERMAL = 0x40,
    POWER_BRAKE = 0x80,
    THROTTLING = POWER_CAP | HARDWARE_SLOWDOWN | SOFTWARE_THERMAL | HARDWARE_THERMAL | POWER_BRAKE,
};

static void *library;

static void *entry(const char *name)
{
    return library ? dlsym(library, name) : NULL;
}

static void start(void)
{
    if (library)
        return;
    library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    int (*init)(void) = entry("nvmlInit_v2");
    if (!init || init() != 0)
        library = NULL;
}

static double read_number(Card card, const char *name)
{
    int (*get)(void *, unsigned *) = entry(name);
    unsigned value = 0;
    return get && get(card.handle, &value) == 0 ? (double)value : NAN;
}

static double read_sensor(Card card, const char *name, int which)
{
    int (*get)(void *, int, unsigned *) = entry(name);
    unsigned value = 0;
    return get && get(card.handle, which, &value) == 0 ? (double)value : NAN;
}

static bool read_wide(Card card, const char *name, unsigned long long *value)
{
    int (*get)(void *, unsigned long long *) = entry(name);
    return get && get(card.handle, value) == 0;
}

Card nvml_find(const char *uuid)
{
    start();
    int (*by_uuid)(const char *, void **) = entry("nvmlDeviceGetHandleByUUID");
    int (*parent_of)(void *, void **) = entry("nvmlDeviceGetDeviceHandleFromMigDeviceHandle");
    Card card = {.sliced = strncmp(uuid, "MIG-", 4) == 0};
    if (!by_uuid || by_uuid(uuid, &card.handle) != 0)
        return (Card){0};
    if (card.sliced && (!parent_of || parent_of(card.handle, &card.handle) != 0))
        return (Card){0};
    return card;
}

void nvml_describe(Card card, ks_device *device)
{
    if (!card.handle)
        return;
    int (*driver_version)(char *, unsigned) = entry("nvmlSystemGetDriverVersion");
    if (driver_version)
        driver_version(device->driver, sizeof device->driver);
    device->power_limit_w = 1e-3 * read_number(card, "nvmlDeviceGetEnforcedPowerLimit");

    /* An idle link drops to a slow generation, but lost lanes are a fault worth showing. */
    double generation = read_number(card, "nvmlDeviceGetMaxPcieLinkGeneration");
    double lanes = read_number(card, "nvmlDeviceGetCurrPcieLinkWidth");
    if (generation > 0 && lanes > 0)
        snprintf(device->link, sizeof device->link, "PCIe %.1f x%.0f", generation, lanes);
}

void nvml_sense(Card card, bool energy, ks_sensors *sensors)
{
    if (!card.handle)
        return;
    sensors->clock_mhz = read_sensor(card, "nvmlDeviceGetClockInfo", CLOCK_SM);
    sensors->temperature_c = read_sensor(card, "nvmlDeviceGetTemperature", TEMPERATURE_GPU);
    unsigned long long reasons = 0, energy_mj = 0;
    if (read_wide(card, "nvmlDeviceGetCurrentClocksEventReasons", &reasons) ||
        read_wide(card, "nvmlDeviceGetCurrentClocksThrottleReasons", &reasons))
        sensors->throttled = (reasons & THROTTLING) != 0;
    if (!energy || card.sliced)
        return;
    sensors->power_w = 1e-3 * read_number(card, "nvmlDeviceGetPowerUsage");
    if (read_wide(card, "nvmlDeviceGetTotalEnergyConsumption", &energy_mj))
        sensors->energy_j = 1e-3 * (double)energy_mj;
}
