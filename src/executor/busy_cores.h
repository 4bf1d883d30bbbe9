/* Notices that other programs took a CPU's cores while it was timed. One busy core can slow a
 * library whose threads wait for each other thirtyfold, and so steadily that the time looks sound.
 */
#pragma once

#include "measure/sampler.h"

#define KS_BUSY_CORES "its threads had to wait for their cores; is another program running there?"

/* Of all this process's threads so far. */
typedef struct {
    double running_s, waiting_s;
} KsCoreUse;

/* Zeros unless the case is on a CPU. */
KsCoreUse ks_core_use(const KsActiveCase *active);

/* Whether waiting since `before` has made the time in `result` too long. */
gboolean ks_cores_were_busy(const KsSampler *sampler, KsCoreUse before, const KsResult *result);
