/* Decides whether every element of the outputs of set 0 is right, and says which are not. */
#pragma once

#include "measure/active_case.h"

typedef struct {
    double rel_error, tolerance; /* of the output that comes nearest its limit; -1 if not reached */
    double checked_share;        /* of all outputs' elements */
    double allowed_errors[KS_MAX_OPERANDS]; /* each output's, in its own units */
} KsAccuracy;

typedef enum {
    KS_TIMED_INPUTS, /* every element, and a sample against the reference too */
    KS_HARD_INPUTS,  /* every element */
    KS_NEW_INPUTS,   /* like the timed ones, so a sample tells whether the kernel has read them */
} KsInputs;

/* KS_WRONG for an element that is unwritten, not finite, or beyond the tolerance. */
ks_status ks_check_outputs(KsActiveCase *active, KsInputs inputs, KsAccuracy *accuracy);

/* Of all outputs together; 0 on a backend that has no `digest`. */
ks_status ks_digest_outputs(KsActiveCase *active, uint64_t *all);
