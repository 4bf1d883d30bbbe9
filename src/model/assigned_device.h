/* A device, as one rank has it, and the rows that are begun on it. */
#pragma once

#include "model/records.h"

typedef struct {
    KsDevice device;
    int rank;
    gboolean shared;
    GArray *cpus; /* of int, to bind to: one for each core of a CPU unit. Empty for no binding */
    int64_t host_memory_bytes; /* this rank's share */
} KsAssignedDevice;

static inline gboolean ks_assigned_is_cpu(const KsAssignedDevice *assigned)
{
    return g_str_equal(assigned->device.backend, KS_HOST_BACKEND);
}

/* Whether every device runs the case, at the same time. */
static inline gboolean ks_case_is_for_all(const KsCase *spec)
{
    return g_str_equal(spec->neighbours, "same");
}

/* How many cores a case gets on a device: fewer than it asks for, if the device has no more. */
int ks_assigned_threads(const KsAssignedDevice *assigned, const KsCase *spec);

/* A result with its device and start filled in, and no outcome yet. */
KsResult *ks_result_begin(const KsAssignedDevice *assigned, const KsCase *spec);

/* Fails a row that never had its chance, such as one of a rank that was lost. */
void ks_result_mark_not_run(KsResult *result, KsReason reason, const char *cause);
