/* Joins the cluster to the store: decides what is pending, keeps each result, and ends the run. */
#pragma once

#include "cluster/coordinator.h"
#include "run/launch.h"
#include "store/store.h"
#include "sweep/sweep.h"
#include "view/progress.h"

typedef struct {
    const KsLaunch *launch;
    const KsSweep *sweep;
    GPtrArray *cases;
    const char *path;
    KsStore *store;
    KsProgress progress;
    KsRun *run;            /* this launch's; the store owns it */
    GHashTable *readings;  /* each device's first, by UUID */
    GPtrArray *grievances; /* why the run fails, whatever its rows say */
    gboolean has_enough;   /* devices that measured, for --expect */
    GError *fault;         /* the first that the store had */
} KsRecorder;

/* Opens the results file, and writes the run and its devices. */
gboolean ks_recorder_open(KsRecorder *recorder, char **argv, GError **error);
void ks_recorder_clear(KsRecorder *recorder);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(KsRecorder, ks_recorder_clear)

KsSink ks_recorder_sink(KsRecorder *recorder);

/* Warns, and makes the run fail. */
void ks_recorder_fail(KsRecorder *recorder, const char *reason);

/* Publishes, prints the outcome, and returns the exit code. */
int ks_recorder_finish(KsRecorder *recorder, gboolean complete);
