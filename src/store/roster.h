/* Which row of /devices a device has. It keeps its row from run to run, unless its driver, say, or
 * its power limit has changed. Private to this room. */
#pragma once

#include "model/records.h"

/* Both hold 1 + row. */
typedef struct {
    GHashTable *known;   /* by all that makes a device the same */
    GHashTable *present; /* this run's: by UUID, and by backend and UUID */
} KsRoster;

KsRoster ks_roster_new(void);
void ks_roster_clear(KsRoster *roster);

/* Notes the KsDevice rows of earlier runs. */
void ks_roster_recall(KsRoster *roster, const GPtrArray *devices);

/* Adds a device to this run. Returns the row that it has had, or else `new_row`. */
int64_t ks_roster_enrol(KsRoster *roster, const KsDevice *device, guint new_row);

/* Of a device of this run, or -1. A GPU has a row under each backend that found it; with no
 * `backend`, this is the last of them. */
int64_t ks_roster_row(const KsRoster *roster, const char *backend, const char *uuid);
