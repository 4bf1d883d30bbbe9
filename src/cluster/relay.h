/* A member's side of a collective that its executor measures. The executor has no MPI, so the rank
 * makes each of its exchanges with the other members for it. The rank itself never hangs in a
 * kernel, and so a crash or a hang costs one row and not the job. */
#pragma once

#include "cluster/job.h"
#include "executor/supervisor.h"

typedef struct {
    KsResult *result; /* NULL if the group broke off. The rest then says how this member fared */
    int fatal_signal; /* see KS_STUCK */
    int64_t steps;
    const char *fault;
} KsRelayOutcome;

/* Every member of `comm` calls it. It renews the watchdog, and sends rank 0 progress and readings.
 * After a break, the supervisor may still be busy. */
KsRelayOutcome ks_relay(KsJob *job, KsSupervisor *supervisor, MPI_Comm comm,
                        const KsAssignedDevice *assigned, const KsResult *blank);
