/* Holds the outputs of set 0 to their references. */
#pragma once

#include "measure/trial.h"

typedef struct {
    double rel_error, tolerance; /* of the output that comes nearest its limit; -1 if not reached */
    double allowed_errors[KS_MAX_OPERANDS]; /* each output's, in its own units */
} KsAccuracy;

/* KS_WRONG for an element that is unwritten, not finite, or beyond the tolerance. */
ks_status ks_values_check(KsTrial *trial, KsAccuracy *accuracy);

#define KS_MAX_GLIMPSED 64

/* A few elements of each output, to see whether they follow a change of the inputs. */
typedef struct {
    struct {
        int count;
        int64_t places[KS_MAX_GLIMPSED];
        double values[KS_MAX_GLIMPSED];
    } of[KS_MAX_OPERANDS];
} KsGlimpse;

ks_status ks_glimpse_take(KsTrial *trial, KsGlimpse *glimpse);

/* After a call on other inputs than the glimpse saw. */
ks_status ks_glimpse_check(KsTrial *trial, const KsGlimpse *before, const KsAccuracy *accuracy);
