/* One case in progress. Failures are explained in task.why. */
#pragma once

#include "measure/device.h"
#include "registry/problem.h"

typedef struct {
    ks_task task; /* first, so that `scratch` finds the rest */
    KsOpenDevice *device;
    const KsTeam *team;
    const KsCase *spec;
    const ks_impl *impl;
    KsProblem problem;
    KsBinding options;
    struct KsOperands *operands;
    double start_s;
} KsActiveCase;

/* Calls a function of the case's backend on its device. A failure's message becomes the case's. */
#define KS_CALL_BACKEND(active, function, ...)                                                     \
    (active)->device->backend->function((active)->device->handle, ##__VA_ARGS__,                   \
                                        &(active)->task.why)

gboolean ks_checks_every_call(const KsActiveCase *active);

/* For messages: " of operand 5" where the op has several outputs, and else nothing. */
const char *ks_which_output(const KsActiveCase *active, int index);

/* Renews the timeout, for work that is bound to end. */
void ks_report_progress(const KsActiveCase *active);

/* Waits for the device. */
ks_status ks_sync_device(KsActiveCase *active);

/* Returns the worst `status` in the team, with its message, and makes each of `values` (two at
 * most) the team's largest. Members must decide only on what they have agreed, or they would part
 * ways and hang. Alone, it changes nothing. */
ks_status ks_agree_on(KsActiveCase *active, ks_status status, double *values, int count);

static inline ks_status ks_agree(KsActiveCase *active, ks_status status)
{
    return ks_agree_on(active, status, NULL, 0);
}
