/* Finds a kernel that does not do the work in every call. */
#pragma once

#include "measure/sampler.h"

/* Expects a call on new activations, of which one took `first_new_s`, to last about as long as a
 * timed one. `sampler` takes single calls. Every member of a team gets the same status. */
ks_status ks_check_no_work_skipped(KsSampler *sampler, double timed_s, double first_new_s);
