/* Finds a kernel that does not do the work in every call. */
#pragma once

#include "measure/sampler.h"

/* Changes the activations, and expects the new answer in about `timed_s`, the time of a timed call.
 * Set 0 must hold a checked answer. Every member of a team gets the same status. */
ks_status ks_check_no_work_skipped(const KsSampler *timed, double timed_s);
