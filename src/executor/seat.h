/* A device, as one rank has it, and the rows that are begun on it. */
#pragma once

#include "model/records.h"

typedef struct {
    KsDevice device;
    int rank;
    gboolean shared;
    GArray *cpus; /* of int, to bind to: one for each core of a CPU unit. Empty for no binding */
    int64_t host_memory_bytes; /* this rank's share */
} KsSeat;

static inline gboolean ks_seat_is_cpu(const KsSeat *seat)
{
    return g_str_equal(seat->device.backend, KS_HOST_BACKEND);
}

/* How many cores a case gets on a seat: fewer than it asks for, if the seat has no more. */
int ks_seat_threads(const KsSeat *seat, const KsCase *spec);

/* A result with its place and start filled in, and no outcome yet. */
KsResult *ks_seat_result(const KsSeat *seat, const KsCase *spec);

/* Fails a row that never had its chance, such as one of a rank that was lost. */
void ks_result_mark_not_run(KsResult *result, KsReason reason, const char *cause);
