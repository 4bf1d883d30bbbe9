/* libnvidia-ml.so.1 for tests. It knows every UUID, and its numbers are those of nvml.h.
 *
 * NVML_MODEL is ampere, hopper (the default), blackwell or linkless. NVML_CARDS changes single
 * cards, as UUID:NAME=VALUE,...; a NAME is a field's number, or one of the words below. With + in
 * place of =, the value is 0 until the card's errors have been read once. A field of one link is
 * changed on link 3, and -1 makes a field unsupported. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS, INVALID_ARGUMENT = 2, NOT_SUPPORTED = 3, TIMEOUT = 10, GPU_IS_LOST = 15 };
enum { VERSION_MISMATCH = 25, LINKS = 18, ODD_LINK = 3 };

typedef struct {
    char uuid[64];
    int readings, events;
} Card;

typedef struct {
    unsigned id, scope;
    long long timestamp, latency;
    int type, outcome;
    unsigned long long value;
} Field;

static bool is(const char *model)
{
    const char *chosen = getenv("NVML_MODEL");
    return strcmp(chosen ? chosen : "hopper", model) == 0;
}

static long setting(const Card *card, const char *name, long usual)
{
    const char *changes = getenv("NVML_CARDS");
    for (const char *sign = "=+"; *sign && changes; sign++) {
        char key[128];
        int length = snprintf(key, sizeof key, "%s:%s%c", card->uuid, name, *sign);
        const char *at = strstr(changes, key);
        if (at && (*sign == '=' || card->readings > 1))
            return strtol(at + length, NULL, 0);
    }
    return usual;
}

static int answer(const Card *card, const char *name, long usual, unsigned *value)
{
    *value = (unsigned)setting(card, name, usual);
    return setting(card, "lost", 0) ? GPU_IS_LOST : (int)*value < 0 ? NOT_SUPPORTED : SUCCESS;
}

static long link_field(const Card *card, const Field *field, const char *name)
{
    bool is_state = field->id == 165;
    if (is("linkless") || is("ampere") || field->scope >= LINKS ||
        (!is_state && is("blackwell") != (field->id > 200)))
        return -1;
    long usual = is_state ? setting(card, "links", 1) : 0;
    return field->scope == ODD_LINK ? setting(card, name, usual) : usual;
}

static long field_value(const Card *card, const Field *field)
{
    char name[16];
    unsigned id = field->id;
    snprintf(name, sizeof name, "%u", id);
    if ((id >= 161 && id <= 165) || (id >= 201 && id <= 222))
        return link_field(card, field, name);
    bool is_total = id == 38 || id == 45 || id == 52 || id == 59;
    bool is_known = (id >= 3 && id <= 6) || id == 82 || id == 94 || (id >= 142 && id <= 145);
    return is_known || (is_total && is("ampere")) ? setting(card, name, 0) : -1;
}

int nvmlInit_v2(void)
{
    return SUCCESS;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, Card **card)
{
    *card = calloc(1, sizeof **card);
    snprintf((*card)->uuid, sizeof(*card)->uuid, "%s", uuid);
    return setting(*card, "unknown", 0) ? INVALID_ARGUMENT : SUCCESS;
}

int nvmlDeviceGetFieldValues(Card *card, int count, Field *fields)
{
    for (Field *field = fields; field < fields + count; field++) {
        long value = field_value(card, field);
        *field = (Field){field->id, field->scope, .type = 3, value < 0 ? NOT_SUPPORTED : 0, value};
    }
    return setting(card, "lost", 0) ? GPU_IS_LOST : SUCCESS;
}

int nvmlDeviceGetNvLinkState(Card *card, unsigned link, unsigned *is_active)
{
    if (is("linkless") || link >= LINKS)
        return link >= LINKS ? INVALID_ARGUMENT : NOT_SUPPORTED;
    return answer(card, link == ODD_LINK ? "165" : "links", setting(card, "links", 1), is_active);
}

#define GETTER(function, name, usual)                                                              \
    int function(Card *card, unsigned *value)                                                      \
    {                                                                                              \
        return answer(card, name, usual, value);                                                   \
    }
GETTER(nvmlDeviceGetPerformanceState, "state", 0)
GETTER(nvmlDeviceGetCurrPcieLinkGeneration, "generation", 5)
GETTER(nvmlDeviceGetMaxPcieLinkGeneration, "max_generation", 5)
GETTER(nvmlDeviceGetCurrPcieLinkWidth, "lanes", 16)
GETTER(nvmlDeviceGetMaxPcieLinkWidth, "max_lanes", 16)
GETTER(nvmlDeviceGetPowerUsage, "milliwatts", 650000)

int nvmlDeviceGetCurrentClocksEventReasons(Card *card, unsigned long long *reasons)
{
    *reasons = setting(card, "reasons", 0x4);
    return SUCCESS;
}

int nvmlDeviceGetGpuFabricInfoV(Card *card, unsigned *words)
{
    if (words[0] != (36 | 2U << 24))
        return VERSION_MISMATCH;
    words[5] = setting(card, "fabric_status", SUCCESS);
    words[7] = setting(card, "fabric_state", is("linkless") || is("ampere") ? 0 : 3);
    words[8] = setting(card, "fabric_health", is("blackwell") ? 0xaa : 0);
    return SUCCESS;
}

int nvmlEventSetCreate(Card ***set)
{
    *set = calloc(1, sizeof(Card *));
    return SUCCESS;
}

int nvmlDeviceRegisterEvents(Card *card, unsigned long long types, Card **set)
{
    *set = card;
    return types == 0x8 ? SUCCESS : NOT_SUPPORTED;
}

/* A card's `xid` comes once, behind the Xid 45 that often accompanies another. */
int nvmlEventSetWait_v2(Card **set, unsigned long long *event, unsigned timeout_ms)
{
    Card *card = *set;
    card->readings++;
    long xid = setting(card, "xid", 0);
    if (!xid || card->events == 2)
        return TIMEOUT;
    event[2] = card->events++ ? xid : 45;
    return SUCCESS;
}
