/* What NVML knows of a card. It comes with the driver, so it is loaded at run time; whatever it
 * cannot tell stays unknown. */
#pragma once

#include <ksweep/plugin.h>
#include <time.h>

typedef struct Card {
    void *handle;          /* NULL where NVML does not know the card */
    bool sliced;           /* the device is a MIG instance, so the card's power is not its own */
    time_t memory_read_at; /* its clock and temperature are read once a second at most */
    double memory_clock_mhz, memory_temperature_c;
    bool is_watched; /* for Xid events, from the first count of errors on */
    void *events;
} Card;

/* By UUID, because NVML and CUDA number devices differently. */
Card nvml_find(const char *uuid);

/* Adds the driver's version, the link, the power limit, the serial, the firmware and ECC. */
void nvml_describe(Card card, ks_device *device);

void nvml_sense(Card *card, bool energy, ks_sensors *sensors);
void nvml_count_errors(Card *card, ks_errors *errors);
