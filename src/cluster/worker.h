/* What every rank but 0 does. */
#pragma once

#include "cluster/fleet.h"

/* Measures what rank 0 sends until it is released, and returns the job's exit code. */
int ks_worker_serve(KsJob *job, const KsFleet *fleet, const KsRegistry *registry);
