#include "cuda/backend/nvml.h"

#include <dlfcn.h>

/* The few facts of nvml.h that are needed, since not every toolkit has that header. Every call
 * returns 0 for success. */
enum { CLOCK_SM = 1, CLOCK_MEMORY = 2, TEMPERATURE_GPU = 0 };
enum {
    APPLICATION_CLOCKS = 0x2,
    POWER_CAP = 0x4,
    HARDWARE_SLOWDOWN = 0x8,
    SOFTWARE_THERMAL = 0x20,
    HARDWARE_THERMAL = 0x40,
    POWER_BRAKE = 0x80,
};
enum {
    ECC_CORRECTED = 3, /* since the driver was loaded */
    ECC_UNCORRECTED = 4,
    NVLINK_FLIT_ERRORS = 38, /* these four: of all links, up to Ampere */
    NVLINK_DATA_ERRORS = 45,
    NVLINK_REPLAYS = 52,
    NVLINK_RECOVERIES = 59,
    MEMORY_TEMPERATURE = 82,
    PCIE_REPLAYS = 94,
    REMAPPED_CORRECTABLE = 142,
    REMAPPED_UNCORRECTABLE = 143,
    LINK_REPLAYS = 161, /* this and the next two: of one link, from Hopper on */
    LINK_CRC_ERRORS = 163,
    MAX_LINKS = 18,
    LINK_FIELDS = LINK_CRC_ERRORS - LINK_REPLAYS + 1,
};
enum { DOUBLE_VALUE, UNSIGNED_VALUE, SIGNED_VALUE = 5 };

typedef struct Field {
    unsigned id, scope;
    long long timestamp, latency;
    int type, outcome;
    union {
        double real;
        unsigned narrow;
        long long wide;
    };
} Field;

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

static void read_text(Card card, const char *name, char *text, unsigned size)
{
    int (*get)(void *, char *, unsigned) = entry(name);
    if (!get || get(card.handle, text, size) != 0)
        *text = '\0';
}

/* Of those that NVML knows; -1 if it knows none. */
static int64_t sum_fields(Card card, Field *fields, int count)
{
    int (*get)(void *, int, Field *) = entry("nvmlDeviceGetFieldValues");
    if (!get || get(card.handle, count, fields) != 0)
        return -1;
    int64_t sum = -1;
    for (const Field *field = fields; field < fields + count; field++) {
        bool is_narrow = field->type == UNSIGNED_VALUE || field->type == SIGNED_VALUE;
        if (field->outcome == 0)
            sum = (sum < 0 ? 0 : sum) + (field->type == DOUBLE_VALUE ? (int64_t)field->real
                                         : is_narrow                 ? field->narrow
                                                                     : field->wide);
    }
    return sum;
}

static int64_t read_field(Card card, unsigned id)
{
    return sum_fields(card, &(Field){id}, 1);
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
    read_text(card, "nvmlDeviceGetSerial", device->serial, sizeof device->serial);
    read_text(card, "nvmlDeviceGetVbiosVersion", device->firmware, sizeof device->firmware);
    int (*ecc_mode)(void *, int *, int *) = entry("nvmlDeviceGetEccMode");
    int ecc = 0, pending_ecc = 0;
    if (ecc_mode && ecc_mode(card.handle, &ecc, &pending_ecc) == 0)
        snprintf(device->ecc, sizeof device->ecc, "%s", ecc ? "on" : "off");

    /* An idle link drops to a slow generation, but lost lanes are a fault worth showing. */
    double generation = read_number(card, "nvmlDeviceGetMaxPcieLinkGeneration");
    double lanes = read_number(card, "nvmlDeviceGetCurrPcieLinkWidth");
    if (generation > 0 && lanes > 0)
        snprintf(device->link, sizeof device->link, "PCIe %.1f x%.0f", generation, lanes);
}

/* The hardware's slowdown comes with heat and with the power brake, and is named only without them.
 */
static unsigned throttle_of(unsigned long long reasons)
{
    bool is_unexplained =
        reasons & HARDWARE_SLOWDOWN && !(reasons & (HARDWARE_THERMAL | POWER_BRAKE));
    return (reasons & POWER_CAP ? KS_POWER_CAP : 0) |
           (reasons & (SOFTWARE_THERMAL | HARDWARE_THERMAL) ? KS_THERMAL : 0) |
           (reasons & POWER_BRAKE ? KS_POWER_BRAKE : 0) | (is_unexplained ? KS_SLOWDOWN : 0) |
           (reasons & APPLICATION_CLOCKS ? KS_CLOCK_SETTING : 0);
}

static void sense_memory(Card *card, ks_sensors *sensors)
{
    if (card->memory_read_at != time(NULL)) {
        card->memory_read_at = time(NULL);
        card->memory_clock_mhz = read_sensor(*card, "nvmlDeviceGetClockInfo", CLOCK_MEMORY);
        int64_t temperature_c = read_field(*card, MEMORY_TEMPERATURE);
        card->memory_temperature_c = temperature_c > 0 ? (double)temperature_c : NAN;
    }
    sensors->memory_clock_mhz = card->memory_clock_mhz;
    sensors->memory_temperature_c = card->memory_temperature_c;
}

void nvml_sense(Card *card, bool energy, ks_sensors *sensors)
{
    if (!card->handle)
        return;
    sensors->clock_mhz = read_sensor(*card, "nvmlDeviceGetClockInfo", CLOCK_SM);
    sensors->temperature_c = read_sensor(*card, "nvmlDeviceGetTemperature", TEMPERATURE_GPU);
    unsigned long long reasons = 0, energy_mj = 0;
    if (read_wide(*card, "nvmlDeviceGetCurrentClocksEventReasons", &reasons) ||
        read_wide(*card, "nvmlDeviceGetCurrentClocksThrottleReasons", &reasons)) {
        sensors->throttle = throttle_of(reasons);
        sensors->throttled = sensors->throttle != 0;
    }
    if (energy)
        sense_memory(card, sensors);
    if (!energy || card->sliced)
        return;
    sensors->power_w = 1e-3 * read_number(*card, "nvmlDeviceGetPowerUsage");
    if (read_wide(*card, "nvmlDeviceGetTotalEnergyConsumption", &energy_mj))
        sensors->energy_j = 1e-3 * (double)energy_mj;
}

static int64_t count_nvlink_errors(Card card)
{
    Field totals[] = {
        {NVLINK_FLIT_ERRORS}, {NVLINK_DATA_ERRORS}, {NVLINK_REPLAYS}, {NVLINK_RECOVERIES}};
    int64_t count = sum_fields(card, totals, sizeof totals / sizeof *totals);
    if (count >= 0)
        return count;
    Field of_links[MAX_LINKS * LINK_FIELDS];
    for (unsigned i = 0; i < MAX_LINKS * LINK_FIELDS; i++)
        of_links[i] = (Field){LINK_REPLAYS + i % LINK_FIELDS, i / LINK_FIELDS};
    return sum_fields(card, of_links, MAX_LINKS * LINK_FIELDS);
}

void nvml_count_errors(Card card, ks_errors *errors)
{
    if (!card.handle)
        return;
    errors->ecc_corrected = read_field(card, ECC_CORRECTED);
    errors->ecc_uncorrected = read_field(card, ECC_UNCORRECTED);
    errors->remapped_rows =
        sum_fields(card, (Field[]){{REMAPPED_CORRECTABLE}, {REMAPPED_UNCORRECTABLE}}, 2);
    errors->pcie_replays = read_field(card, PCIE_REPLAYS);
    errors->nvlink_errors = count_nvlink_errors(card);
}
