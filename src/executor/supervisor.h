/* Measures cases one at a time in a child process, so that a crash or a hang costs one row. */
#pragma once

#include "model/assigned_device.h"
#include "registry/registry.h"

typedef struct KsSupervisor KsSupervisor;

KsSupervisor *ks_supervisor_new(const KsRegistry *registry);
void ks_supervisor_free(KsSupervisor *supervisor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KsSupervisor, ks_supervisor_free)

/* Returns at once. The supervisor must be idle, and the device must outlive the case. */
void ks_supervisor_start(KsSupervisor *supervisor, const KsAssignedDevice *assigned,
                         const KsCase *spec);
gboolean ks_supervisor_is_busy(const KsSupervisor *supervisor);

/* The result, whatever became of the case; NULL if there is none yet. Waits `wait_s` at most. */
KsResult *ks_supervisor_wait(KsSupervisor *supervisor, double wait_s);

/* Whether a case with neighbours=same is warm and waits, which it does until it is released. */
gboolean ks_supervisor_is_ready(const KsSupervisor *supervisor);
void ks_supervisor_release(KsSupervisor *supervisor);

/* The sensors' readings since the last call, as a floating KS_READINGS; NULL if there are none. */
#define KS_READINGS "a(sa{sv})" /* the device's UUID, and a KsReading */
GVariant *ks_supervisor_take_readings(KsSupervisor *supervisor);

/* Ends the child, and those that are paused. A case in flight gets no result. */
void ks_supervisor_stop(KsSupervisor *supervisor);
