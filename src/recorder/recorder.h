/* What becomes of a launch's results: says which rows are pending, stores each that arrives, and
 * reports it. */
#pragma once

#include "model/assigned_device.h"
#include "store/store.h"
#include "view/progress.h"

typedef struct {
    KsStore *store;
    const char *path;
    GPtrArray *cases; /* in the order of the file's rows */
    KsRun *run;       /* this launch's; the store owns it */
    KsProgress progress;
    GHashTable *first_readings; /* by UUID */
    GHashTable *at_fault;       /* the UUIDs that earlier launches retired in a collective */
    GHashTable *interrupted;    /* the ids of cases with neighbours=same that lost a device */
    GPtrArray *failures;        /* why the run fails, whatever its rows say */
} KsRecorder;

/* Writes the run, which it takes, and its KsAssignedDevices. */
gboolean ks_recorder_begin(KsRecorder *recorder, KsRun *run, const GPtrArray *assigned,
                           GError **error);
void ks_recorder_clear(KsRecorder *recorder);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(KsRecorder, ks_recorder_clear)

gboolean ks_recorder_is_pending(const KsCase *spec, const char *device_key, void *recorder);

/* Both take the result. An attempt is no row: another device tries its case, or this one has a row
 * already. */
void ks_recorder_add(KsRecorder *recorder, KsResult *result);
void ks_recorder_add_attempt(KsRecorder *recorder, KsResult *result);

/* Any body but KS_READINGS, or none, holds no readings. */
void ks_recorder_add_readings(KsRecorder *recorder, const char *host, GVariant *body);

/* Before a collective: fails its row, to stand if the job ends. Afterwards the row is replaced by
 * ks_recorder_add(), or dropped from the store. */
void ks_recorder_add_provisional(KsRecorder *recorder, KsResult *row);

/* Warns, and makes the run fail. */
void ks_recorder_fail(KsRecorder *recorder, const char *reason);

void ks_recorder_tick(KsRecorder *recorder); /* several times a second */

/* Publishes for the last time, and says where if the run is not `complete`. FALSE leaves the
 * results in the journal. */
gboolean ks_recorder_end(KsRecorder *recorder, gboolean complete);
