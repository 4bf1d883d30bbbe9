/* An open device, and those who wait for its cases or take part in them. */
#pragma once

#include "model/records.h"
#include "registry/registry.h"

#define KS_LEAD_IN_S 1.0 /* of a sustained case: a GPU takes up to that to reach its power cap */

/* Whoever waits for a case. Each function is optional, and is called by the measuring thread. */
typedef struct {
    void *data;
    /* Once a case, when it is set up and warm. Its load begins when this returns. */
    void (*await_start)(void *data);
    /* About once a second while a sustained load goes on as asked. Each call renews the timeout. */
    void (*progress)(void *data);
} KsListener;

/* One open device, kept from case to case. */
typedef struct {
    const KsRegistry *registry;
    const ks_backend *backend; /* NULL if it could not be opened; every case then says why */
    ks_status failure;
    ks_message why;
    void *handle, *stream;
    gboolean is_host;
    int threads;               /* the cores that this process is bound to */
    int64_t host_memory_bytes; /* the most that one case may take */
    double unreported_setup_s; /* spent on opening; goes into the next case's setup_s */
    double cool_at_s;          /* when the device has rested enough for a burst */
    gboolean may_restart;      /* a new process could take the case over, and this one is not new */
    gboolean needs_restart;
    KsListener listener;
    GMutex sensing;
    const char *own_fault; /* while a member that has failed waits for its team; else NULL */
} KsOpenDevice;

/* The ranks that measure a collective together. */
typedef struct KsTeam {
    ks_group group;
    /* Replaces each value by its largest over the members. */
    void (*maximum)(const struct KsTeam *team, double *values, int count);
    gboolean (*interrupted)(void); /* optional; ends the case for all, as an error */
} KsTeam;

KsOpenDevice *ks_device_open(const KsRegistry *registry, const char *backend, const char *uuid,
                             int threads, int64_t host_memory_bytes);
void ks_device_close(KsOpenDevice *device);

/* Reads the sensors and error counters into a new reading, from any thread. FALSE if there are
 * none. Its run and device are left to the store. */
gboolean ks_device_read_sensors(KsOpenDevice *device, KsReading *reading);
