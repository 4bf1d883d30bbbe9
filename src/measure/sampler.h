/* Takes single samples, by the case's timer, cache and load. Within a team, every member gets the
 * same statuses and numbers. */
#pragma once

#include "measure/active_case.h"

typedef struct {
    KsActiveCase *active;
    gboolean on_device; /* timed by the device's own clock */
    /* The device timer's way with a call that cannot be recorded: from its start until every stream
     * is idle, less `wait_s`, which waiting for an idle device takes. */
    gboolean spans;
    double wait_s;
    gboolean evicts, sustained;
    gboolean paced;   /* the device rests between samples */
    gboolean rewarms; /* and its cache is evicted and warmed again */
    int64_t calls, call_limit;
    double target_s; /* how long a sample should be, to be timed well */
    void *recording;
    ks_status (*inspect)(void *inspector, int64_t calls); /* if set, follows each sample */
    void *inspector;
    double clock_s; /* since the case began, as of the last sample */
} KsSampler;

void ks_sampler_init(KsSampler *sampler, KsActiveCase *active);

/* One that takes single calls by the same timer, with no rest and no eviction. */
KsSampler ks_sampler_of_single_calls(const KsSampler *sampler);

void ks_sampler_clear(KsSampler *sampler);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(KsSampler, ks_sampler_clear)

/* One untimed call, by the host. */
ks_status ks_sampler_call(KsSampler *sampler);

/* Once, after a first call. If calls cannot be recorded, the sampler times their spans. */
ks_status ks_sampler_try_recording(KsSampler *sampler);

/* One sample, in seconds per call. */
ks_status ks_sampler_take(KsSampler *sampler, double *call_s);

/* A sample by the same path, whose time does not matter, so the device need not rest for it. */
ks_status ks_sampler_take_untimed(KsSampler *sampler);

/* If a sample of `call_s` was too short to time, gives later ones more calls, and says so. */
gboolean ks_sampler_fit(KsSampler *sampler, double call_s);
