/* Checks further, untimed calls on other activations: the op's hard ones, if it has any. */
#pragma once

#include "check/outputs.h"
#include "measure/sampler.h"

/* Gives the activations new seeds, without writing them. FALSE if there are none. */
gboolean ks_change_seeds(KsActiveCase *active);

ks_status ks_write_activations(KsActiveCase *active);

/* Set 0 must hold a checked answer, with `old_digest`, and the seeds must have changed since.
 * `sampler` takes single calls. Every member of a team gets the same status. */
ks_status ks_check_new_inputs(KsSampler *sampler, uint64_t old_digest, double *first_s,
                              KsAccuracy *accuracy);
