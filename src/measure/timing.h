/* A case's series of samples: how long to warm up, and when to stop. */
#pragma once

#include "measure/sampler.h"

ks_status ks_warm_up(KsSampler *sampler);

/* Fills the result's samples, their statistics, setup_s and the sensors. */
ks_status ks_time_samples(KsSampler *sampler, KsResult *result);
