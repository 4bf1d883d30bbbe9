/* Decides whether the calls that were timed compute the right thing. */
#pragma once

#include "measure/sampler.h"

/* Poisons the output, takes one more sample by the same path, and compares. Sets the result's
 * rel_error and tolerance, and returns KS_WRONG if any member of the team is off. */
ks_status ks_check(KsSampler *sampler, KsResult *result);
