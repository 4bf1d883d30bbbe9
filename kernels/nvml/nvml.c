#include "nvml/nvml.h"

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
enum { INVALID_ARGUMENT = 2, NOT_SUPPORTED = 3, GPU_IS_LOST = 15 };
enum {
    ECC_CORRECTED = 3, /* these two: since the driver was loaded */
    ECC_UNCORRECTED = 4,
    LIFETIME_CORRECTED = 5,
    LIFETIME_UNCORRECTED = 6,
    RETIREMENT_PENDING = 31, /* of a page, where rows are not remapped */
    MEMORY_TEMPERATURE = 82,
    PCIE_REPLAYS = 94,
    REMAPPED_CORRECTABLE = 142,
    REMAPPED_UNCORRECTABLE = 143,
    REMAP_PENDING = 144,
    REMAP_FAILED = 145,
};
enum { /* of all links, up to Ampere */
       ALL_FLIT_ERRORS = 38,
       ALL_DATA_ERRORS = 45,
       ALL_REPLAYS = 52,
       ALL_RECOVERIES = 59,
};
enum { /* of one link. Blackwell has those over 200 in place of the first three */
       LINK_REPLAYS = 161,
       LINK_RECOVERIES = 162,
       LINK_CRC_ERRORS = 163,
       LINK_STATE = 165,
       FIRST_BAD_PACKETS = 206,
       LAST_BAD_PACKETS = 212,
       RECOVERY_EVENTS = 215,
       EFFECTIVE_ERRORS = 219,
       SYMBOL_ERRORS = 221,
};
enum { MAX_LINKS = 36, LINK_ACTIVE = 1, LINK_ASLEEP = 2 };
enum { FABRIC_UNSUPPORTED = 0, FABRIC_REGISTERED = 3 };
enum { XID_EVENTS = 0x8, XID_OFF_THE_BUS = 79, MAX_EVENTS = 1000 };
enum { LAST_WORKING_STATE = 2 }; /* P0 to P2 */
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

typedef struct Fabric {
    unsigned version; /* this and `health` came with version 2 */
    unsigned char cluster[16];
    int outcome;
    unsigned clique;
    unsigned char state;
    unsigned health;
} Fabric;

typedef struct Event {
    void *device;
    unsigned long long type, xid;
    unsigned instances[2];
} Event;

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

static int64_t read_count(Card card, const char *name)
{
    double value = read_number(card, name);
    return isnan(value) ? -1 : (int64_t)value;
}

static bool ask(Card card, Field *fields, int count)
{
    int (*get)(void *, int, Field *) = entry("nvmlDeviceGetFieldValues");
    return get && get(card.handle, count, fields) == 0;
}

static int64_t value_of(const Field *field)
{
    if (field->outcome != 0)
        return -1;
    if (field->type == DOUBLE_VALUE)
        return (int64_t)field->real;
    return field->type == UNSIGNED_VALUE || field->type == SIGNED_VALUE ? field->narrow
                                                                        : field->wide;
}

/* Of those that are reported; -1 if neither is. */
static int64_t sum(int64_t a, int64_t b)
{
    return a < 0 ? b : b < 0 ? a : a + b;
}

/* Of those that the card has. If one of them fails, a smaller sum would look like a reset. */
static int64_t sum_fields(Card card, Field *fields, int count)
{
    int64_t total = -1;
    if (!ask(card, fields, count))
        return -1;
    for (const Field *field = fields; field < fields + count; field++) {
        if (field->outcome && field->outcome != NOT_SUPPORTED && field->outcome != INVALID_ARGUMENT)
            return -1;
        total = sum(total, value_of(field));
    }
    return total;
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

    /* An idle link drops to a slow generation. The one under load is in ks_errors. */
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

static void read_memory_errors(Card card, ks_errors *errors)
{
    errors->ecc_corrected = read_field(card, ECC_CORRECTED);
    errors->ecc_uncorrected = read_field(card, ECC_UNCORRECTED);
    errors->lifetime_corrected = read_field(card, LIFETIME_CORRECTED);
    errors->lifetime_uncorrected = read_field(card, LIFETIME_UNCORRECTED);
    errors->remapped_rows =
        sum_fields(card, (Field[]){{REMAPPED_CORRECTABLE}, {REMAPPED_UNCORRECTABLE}}, 2);
    errors->remap_pending = sum_fields(card, (Field[]){{REMAP_PENDING}, {RETIREMENT_PENDING}}, 2);
    errors->remap_failed = read_field(card, REMAP_FAILED);
}

static void read_bus(Card card, ks_errors *errors)
{
    errors->pcie_replays = read_field(card, PCIE_REPLAYS);
    if (read_count(card, "nvmlDeviceGetPerformanceState") > LAST_WORKING_STATE)
        return;
    errors->pcie_generation = read_count(card, "nvmlDeviceGetCurrPcieLinkGeneration");
    errors->pcie_lanes = read_count(card, "nvmlDeviceGetCurrPcieLinkWidth");
    errors->pcie_max_lanes = read_count(card, "nvmlDeviceGetMaxPcieLinkWidth");
}

/* Only the field tells a link that sleeps from one that is down, but older drivers lack it. */
static void read_link_states(Card card, ks_errors *errors)
{
    for (unsigned link = 0; link < MAX_LINKS; link++) {
        int64_t told = sum_fields(card, &(Field){LINK_STATE, link}, 1);
        double state =
            told >= 0 ? (double)told : read_sensor(card, "nvmlDeviceGetNvLinkState", (int)link);
        if (isnan(state))
            continue;
        bool is_up = state == LINK_ACTIVE || state == LINK_ASLEEP;
        errors->links_up = sum(errors->links_up, is_up);
        errors->links_down = sum(errors->links_down, !is_up);
    }
}

static int64_t sum_links(Card card, unsigned id)
{
    Field fields[MAX_LINKS];
    for (unsigned link = 0; link < MAX_LINKS; link++)
        fields[link] = (Field){id, link};
    return sum_fields(card, fields, MAX_LINKS);
}

static void count_link_errors(Card card, ks_errors *errors)
{
    if ((errors->link_recoveries = sum_links(card, RECOVERY_EVENTS)) >= 0) {
        errors->link_crc_errors = sum_links(card, EFFECTIVE_ERRORS);
        errors->link_bad_packets = sum_links(card, SYMBOL_ERRORS);
        for (unsigned id = FIRST_BAD_PACKETS; id <= LAST_BAD_PACKETS; id++)
            errors->link_bad_packets = sum(errors->link_bad_packets, sum_links(card, id));
    } else if ((errors->link_recoveries = sum_links(card, LINK_RECOVERIES)) >= 0) {
        errors->link_crc_errors = sum_links(card, LINK_CRC_ERRORS);
        errors->link_replays = sum_links(card, LINK_REPLAYS);
    } else {
        errors->link_recoveries = read_field(card, ALL_RECOVERIES);
        errors->link_crc_errors =
            sum_fields(card, (Field[]){{ALL_FLIT_ERRORS}, {ALL_DATA_ERRORS}}, 2);
        errors->link_replays = read_field(card, ALL_REPLAYS);
    }
    errors->nvlink_errors = sum(sum(errors->link_crc_errors, errors->link_replays),
                                sum(errors->link_recoveries, errors->link_bad_packets));
}

static void read_fabric(Card card, ks_errors *errors)
{
    Fabric fabric = {sizeof fabric | 2U << 24};
    int (*get)(void *, void *) = entry("nvmlDeviceGetGpuFabricInfoV");
    int (*get_first_version)(void *, void *) = entry("nvmlDeviceGetGpuFabricInfo");
    bool answered = (get && get(card.handle, &fabric) == 0) ||
                    (get_first_version && get_first_version(card.handle, fabric.cluster) == 0);
    if (!answered || fabric.state == FABRIC_UNSUPPORTED)
        return;
    errors->fabric_down = fabric.state != FABRIC_REGISTERED || fabric.outcome != 0;
    /* Each has two bits: 0 is not reported, 1 is true and 2 is false. */
    unsigned less_bandwidth = fabric.health & 3, unhealthy_route = fabric.health >> 4 & 3;
    if (less_bandwidth || unhealthy_route)
        errors->fabric_degraded = less_bandwidth == 1 || unhealthy_route == 1;
}

/* A program's own fault causes these on a sound card. NVIDIA's plugin for Kubernetes has the list.
 */
static bool is_of_application(unsigned long long xid)
{
    return xid == 13 || xid == 31 || xid == 43 || xid == 45 || xid == 68 || xid == 109;
}

static bool is_lost(Card card)
{
    int (*get)(void *, unsigned *) = entry("nvmlDeviceGetPerformanceState");
    return get && get(card.handle, &(unsigned){0}) == GPU_IS_LOST;
}

static void *watch_events(Card card)
{
    int (*create)(void **) = entry("nvmlEventSetCreate");
    int (*watch)(void *, unsigned long long, void *) = entry("nvmlDeviceRegisterEvents");
    void *events = NULL;
    bool is_watched =
        create && watch && create(&events) == 0 && watch(card.handle, XID_EVENTS, events) == 0;
    return is_watched ? events : NULL;
}

/* The first of each sort is kept, since the others follow from it. */
static void read_events(Card *card, ks_errors *errors)
{
    if (!card->is_watched)
        card->events = watch_events(*card);
    card->is_watched = true;
    int (*next)(void *, Event *, unsigned) = entry("nvmlEventSetWait_v2");
    if (!card->events || !next)
        return;
    errors->xid = errors->application_xid = 0;
    Event event;
    for (int i = 0; i < MAX_EVENTS && next(card->events, &event, 0) == 0; i++) {
        int64_t *code = is_of_application(event.xid) ? &errors->application_xid : &errors->xid;
        *code = *code ? *code : (int64_t)event.xid;
    }
}

void nvml_count_errors(Card *card, ks_errors *errors)
{
    if (!card->handle)
        return;
    read_events(card, errors);
    if (errors->xid <= 0 && is_lost(*card))
        errors->xid = XID_OFF_THE_BUS;
    read_memory_errors(*card, errors);
    read_bus(*card, errors);
    if (card->sliced) /* MIG turns the links off */
        return;
    read_link_states(*card, errors);
    count_link_errors(*card, errors);
    read_fabric(*card, errors);
}
