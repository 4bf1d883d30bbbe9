/* Measures cases one at a time in a child process, so that a crash or a hang costs one row. */
#pragma once

#include "executor/channel.h"
#include "model/assigned_device.h"
#include "registry/registry.h"

#define KS_START_TIMEOUT_S 60.0 /* for opening the device, on top of the case's own timeout */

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

/* Starts a collective's `row`, as its member number `rank`. The supervisor never tries it again. */
void ks_supervisor_start_member(KsSupervisor *supervisor, const KsAssignedDevice *assigned,
                                const KsResult *row, int rank);

/* The KS_STEP that the member waits in, once, or NULL; and what came of it. */
GVariant *ks_supervisor_take_step(KsSupervisor *supervisor);
void ks_supervisor_answer_step(KsSupervisor *supervisor, const void *data, size_t size);

/* What the executor died of in the last case: a signal, -1 if it exited, or 0. */
int ks_supervisor_fatal_signal(const KsSupervisor *supervisor);

/* The sensors' readings since the last call, as a floating KS_READINGS; NULL if there are none. */
GVariant *ks_supervisor_take_readings(KsSupervisor *supervisor);

/* Ends the child, and those that are paused. A case in flight gets no result. */
void ks_supervisor_stop(KsSupervisor *supervisor);
