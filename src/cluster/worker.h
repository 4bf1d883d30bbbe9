/* What every rank but 0 does. */
#pragma once

#include "cluster/job.h"
#include "registry/registry.h"

/* Measures what rank 0 sends until it is released, and returns the job's exit code. With an
 * `error`, which it passes on, it gets nothing to do and needs no registry. */
int ks_worker_serve(KsJob *job, KsRegistry *registry, const GError *error);
