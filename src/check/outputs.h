/* Holds the outputs of set 0 to their references. */
#pragma once

#include "measure/active_case.h"

typedef struct {
    double rel_error, tolerance; /* of the output that comes nearest its limit; -1 if not reached */
    double allowed_errors[KS_MAX_OPERANDS]; /* each output's, in its own units */
} KsAccuracy;

#define KS_REFERENCE_BUDGET 1e6 /* multiply-adds */

/* KS_WRONG for an element that is unwritten, not finite, or beyond the tolerance. The references
 * may spend `budget` multiply-adds on each output. */
ks_status ks_check_outputs(KsActiveCase *active, double budget, KsAccuracy *accuracy);

/* Of all outputs together; 0 on a backend that has no `digest`. */
ks_status ks_digest_outputs(KsActiveCase *active, uint64_t *all);
