/* How long to wait for another process. Time in which the waiter did not look, because the job was
 * suspended or a disk held it up, is not held against the other. */
#pragma once

#include "model/clock.h"

#define KS_LONGEST_LOOK_S 0.5 /* a waiter must look more often than this */

typedef struct {
    double left_s, looked_at_s;
} KsDeadline;

static inline KsDeadline ks_deadline_in(double duration_s)
{
    return (KsDeadline){duration_s, ks_now_s()};
}

static inline gboolean ks_deadline_passed(KsDeadline *deadline)
{
    double now_s = ks_now_s();
    deadline->left_s -= MIN(now_s - deadline->looked_at_s, KS_LONGEST_LOOK_S);
    deadline->looked_at_s = now_s;
    return deadline->left_s <= 0;
}
