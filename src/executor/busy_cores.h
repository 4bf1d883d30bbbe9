/* Notices that other programs took a CPU's cores while it was timed. One busy core can slow a
 * library whose threads wait for each other thirtyfold, and so steadily that the time looks sound.
 */
#pragma once

#include "measure/sampler.h"

#define KS_BUSY_CORES "its threads had to wait for their cores; is another program running there?"

/* Running totals, of which only differences mean anything. */
typedef struct {
    double waiting_s; /* for a core, by all of this process's threads */
    double others_s;  /* in which its cores were neither idle nor its own */
} KsCoreUse;

/* Zeros unless the case is on a CPU. */
KsCoreUse ks_core_use(const KsActiveCase *active);

/* Whether waiting since `before` has made the time in `result` too long. */
gboolean ks_cores_were_busy(const KsSampler *sampler, KsCoreUse before, const KsResult *result);
