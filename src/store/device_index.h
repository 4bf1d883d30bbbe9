/* Which row of /devices a device has. It keeps its row from run to run, unless its driver, say, or
 * its power limit has changed. Private to this room. */
#pragma once

#include "model/records.h"

/* Both hold 1 + row. */
typedef struct {
    GHashTable *known;   /* by all that makes a device the same */
    GHashTable *present; /* this run's: by UUID, and by backend and UUID */
} KsDeviceIndex;

KsDeviceIndex ks_device_index_new(void);
void ks_device_index_clear(KsDeviceIndex *index);

/* Notes the KsDevice rows of earlier runs. */
void ks_device_index_load(KsDeviceIndex *index, const GPtrArray *devices);

/* Adds a device to this run. Returns the row that it has had, or else `new_row`. */
int64_t ks_device_index_add(KsDeviceIndex *index, const KsDevice *device, guint new_row);

/* Of a device of this run, or -1. A GPU has a row under each backend that found it; with no
 * `backend`, this is the last of them. */
int64_t ks_device_index_row(const KsDeviceIndex *index, const char *backend, const char *uuid);
