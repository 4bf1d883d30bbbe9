/* The plain data of ksweep. fields.c describes each member; docs/results.md gives its meaning. */
#pragma once

#include "model/value.h"

#define KS_HOST_BACKEND "cpu"

/* What to measure, and how. Settings hold their sweep spelling; a count of -1 is "auto". */
typedef struct {
    const char *case_id, *problem_id, *sweep, *name, *op, *tier, *backend, *impl, *dtype, *problem;
    const char *timer, *residency, *cache, *load, *verify, *options, *env;
    int64_t pinned, threads, warmup, samples, repeat;
    double precision, max_time_s, timeout_s;
    int64_t flop_count, byte_count;
    KsNamedValue *params; /* owned; all of the op's, in its order */
    int64_t param_count;
    double cost_s; /* a rough guess at one call, for the schedule; not a column */
} KsCase;

/* One row of /results. */
typedef struct {
    KsCase spec; /* first, so that the fields of a case serve a result too */
    const char *mode, *host, *model, *uuid, *members, *library, *algorithm;
    int64_t run, device, rank, shared, member_count;
    double started;
    const char *status, *message;
    double rel_error, tolerance;
    double median_s, mean_s, min_s, max_s, stddev_s, ci_low_s, ci_high_s, setup_s, wall_s;
    int64_t sample_offset, sample_count, calls_per_sample, converged;
    double gflops, gbytes_s, busbw_gbytes_s;
    double power_w, energy_j, clock_mhz, temperature_c, throttled;
    double *samples_s; /* owned; sample_count long */
} KsResult;

/* One row of /devices. */
typedef struct {
    const char *host, *backend, *model, *uuid, *cpus, *driver, *pci, *link;
    int64_t ordinal, cores, memory_bytes;
    double clock_mhz, memory_clock_mhz, power_limit_w;
} KsDevice;

/* One row of /runs. */
typedef struct {
    const char *label, *command, *sweep, *hashes, *mode, *version, *libraries, *slurm_job;
    int64_t ranks;
    double started, finished;
} KsRun;

/* These start with every field at its initial value. */
KsCase *ks_case_new(void);
KsResult *ks_result_new(const KsCase *spec); /* copies `spec`, which may be NULL */
KsDevice *ks_device_new(void);               /* g_free() it */
KsRun *ks_run_new(void);                     /* g_free() it */

void ks_case_free(KsCase *spec);
void ks_result_free(KsResult *result);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KsCase, ks_case_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KsResult, ks_result_free)

/* The value of a column, a parameter, opt.NAME or env.NAME. FALSE where the record has none. */
gboolean ks_case_lookup(const KsCase *spec, const char *name, KsValue *value);
gboolean ks_result_lookup(const KsResult *result, const char *name, KsValue *value);

/* Sets the status, and the message as one line. Any status but KS_OK clears times and rates. */
void ks_result_set_status(KsResult *result, ks_status status, const char *message);
ks_status ks_result_status(const KsResult *result);

/* With case_id, the key of a row: its model or device, by the mode; a collective's members; or
 * empty, where the case found no device. */
const char *ks_result_place(const KsResult *result);

static inline gboolean ks_status_is_skip(ks_status status)
{
    return status != KS_OK && status < KS_WRONG;
}

static inline gboolean ks_status_is_failure(ks_status status)
{
    return status >= KS_WRONG;
}
