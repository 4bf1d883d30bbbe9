/* What becomes of a launch's results: says which rows are pending, stores each that arrives, and
 * reports it. A fault of the store is kept in `fault`, and stops the run. */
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
    GHashTable
        *interrupted;    /* the ids of cases with neighbours=same that a device was taken out of */
    GPtrArray *failures; /* why the run fails, whatever its rows say */
    GError *fault;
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

/* Before a collective: fails its row, to stand if the job ends. After ks_recorder_sync(), it is on
 * disk. Afterwards the row is replaced by ks_recorder_add(), or taken back. */
void ks_recorder_add_provisional(KsRecorder *recorder, KsResult *row);
void ks_recorder_take_back(KsRecorder *recorder, const KsResult *row);
void ks_recorder_sync(KsRecorder *recorder);

/* Warns, and makes the run fail. */
void ks_recorder_fail(KsRecorder *recorder, const char *reason);

void ks_recorder_tick(KsRecorder *recorder); /* several times a second */
void ks_recorder_publish(KsRecorder *recorder);

/* Publishes for the last time, and says where if the run is not `complete`. FALSE leaves the
 * results in the journal. */
gboolean ks_recorder_end(KsRecorder *recorder, gboolean complete);
