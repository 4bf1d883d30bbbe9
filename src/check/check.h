/* Decides whether the calls that are timed compute the right thing, each time and in their place.
 * Every member of a team gets the same statuses: KS_WRONG if any of them is off. */
#pragma once

#include "check/bounds.h"
#include "check/every_call.h"
#include "measure/sampler.h"

typedef struct {
    KsSampler *sampler;
    KsResult *result; /* gets the errors, the digest and what was checked */
    KsInputDigests inputs;
    KsAccuracy accuracy;
    KsEveryCall every;
} KsCheck;

/* In this order: with the inputs filled, after the warm-up, and after the timed samples. */
ks_status ks_check_begin(KsCheck *check, KsSampler *sampler, KsResult *result);
ks_status ks_check_every_call(KsCheck *check);
ks_status ks_check_end(KsCheck *check, ks_status timed);
