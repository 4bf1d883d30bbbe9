/* Rank 0's loop: hands out the pending cases, measures too, and gives each result to the recorder.
 */
#pragma once

#include "cluster/job.h"
#include "placement/fleet.h"
#include "recorder/recorder.h"
#include "registry/registry.h"

typedef struct KsCoordinator KsCoordinator;

KsCoordinator *ks_coordinator_new(KsJob *job, const KsFleet *fleet, const KsRegistry *registry,
                                  KsRecorder *recorder);
void ks_coordinator_free(KsCoordinator *coordinator);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KsCoordinator, ks_coordinator_free)

/* One pass: the cases that a device measures alone, and then the collectives. TRUE if each pending
 * case has its row; FALSE if it was stopped. The cases must outlive the coordinator. */
gboolean ks_coordinator_run(KsCoordinator *coordinator, const GPtrArray *cases);
