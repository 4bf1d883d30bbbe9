/* One case in progress. Private to this room. Failures are explained in task.why. */
#pragma once

#include "measure/measure.h"
#include "registry/problem.h"

typedef struct {
    ks_task task; /* first, so that `scratch` finds the rest */
    KsBench *bench;
    const KsTeam *team;
    const KsCase *spec;
    const ks_impl *impl;
    KsProblem problem;
    KsBinding options;
    struct KsOperands *operands;
    double start_s;
} KsTrial;

gboolean ks_trial_checks_every_call(const KsTrial *trial);

/* For messages: " of operand 5" where the op has several outputs, and else nothing. */
const char *ks_trial_which_output(const KsTrial *trial, int index);

/* Renews the timeout, for work that is bound to end. */
void ks_trial_report_progress(const KsTrial *trial);

/* Waits for the device. */
ks_status ks_trial_sync(KsTrial *trial);

/* Returns the worst `status` in the team, with its message, and makes each of `values` (two at
 * most) the team's largest. Members must decide only on what they have agreed, or they would part
 * ways and hang. Alone, it changes nothing. */
ks_status ks_trial_agree(KsTrial *trial, ks_status status, double *values, int count);
