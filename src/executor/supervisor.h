/* Measures cases one at a time in a child process, so that a crash or a hang costs one row. */
#pragma once

#include "model/records.h"
#include "registry/registry.h"

/* A device, as one rank has it. */
typedef struct {
    KsDevice device;
    int rank;
    gboolean shared;
    GArray *cpus; /* of int, to bind to: one for each core of a CPU unit. Empty for no binding */
    int64_t host_memory_bytes; /* this rank's share */
} KsSeat;

/* How many cores a case gets on a seat: fewer than it asks for, if the seat has no more. */
int ks_seat_threads(const KsSeat *seat, const KsCase *spec);

/* A result with its place and start filled in, and no outcome yet. */
KsResult *ks_seat_result(const KsSeat *seat, const KsCase *spec);

/* Fails a row that never had its chance, such as one of a rank that was lost. Its `wall_s` is left
 * unknown, which is how a later launch tells. */
void ks_result_forfeit(KsResult *result, const char *reason);
gboolean ks_result_is_forfeit(const KsResult *result);

typedef struct KsSupervisor KsSupervisor;

KsSupervisor *ks_supervisor_new(const KsRegistry *registry);
void ks_supervisor_free(KsSupervisor *supervisor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KsSupervisor, ks_supervisor_free)

/* Returns at once. The supervisor must be idle, and the seat must outlive the case. */
void ks_supervisor_start(KsSupervisor *supervisor, const KsSeat *seat, const KsCase *spec);
gboolean ks_supervisor_is_busy(const KsSupervisor *supervisor);

/* The result, whatever became of the case; NULL if there is none yet. Waits `wait_s` at most. */
KsResult *ks_supervisor_wait(KsSupervisor *supervisor, double wait_s);

/* Whether a case with neighbours=same is warm and waits, which it does until it is released. */
gboolean ks_supervisor_is_ready(const KsSupervisor *supervisor);
void ks_supervisor_release(KsSupervisor *supervisor);

/* The sensors' readings since the last call, as a floating KS_READINGS; NULL if there are none. */
#define KS_READINGS "a(sa{sv})" /* the device's UUID, and a KsReading */
GVariant *ks_supervisor_take_readings(KsSupervisor *supervisor);

/* Ends the child. A case in flight gets no result. */
void ks_supervisor_dismiss(KsSupervisor *supervisor);
