/* The plain data of ksweep. The files in fields/ list each record's members, with their meaning. */
#pragma once

#include "model/fields.h"

#define KS_HOST_BACKEND "cpu"
#define KS_METHOD 3 /* rises when a release changes what a time or a power means */

#define KS_MEMBER_TEXT const char *
#define KS_MEMBER_INTEGER int64_t
#define KS_MEMBER_FLAG int64_t
#define KS_MEMBER_NUMBER double
#define FIELD(type, name, ...) KS_MEMBER_##type name;

/* What to measure, and how. Settings hold their sweep spelling; a count of -1 is "auto". */
typedef struct {
#include "model/fields/case.def"
    KsNamedValue *params; /* owned; all of the op's, in its order */
    int64_t param_count;
    const char *id_options; /* `options` without those at their fallback; not a column */
    double cost_s;          /* a rough guess at one call, for the schedule; not a column */
} KsCase;

/* Where the store has put a row's samples. */
typedef struct {
    gboolean in_journal; /* or else in the published file */
    uint32_t crc;        /* of those in the journal */
    int64_t offset;      /* in bytes of the journal, or in samples of the file */
} KsSampleLocation;

/* One row of /results. */
typedef struct {
    KsCase spec; /* first, so that the fields of a case serve a result too */
#include "model/fields/result.def"
    double *samples_s; /* owned; sample_count long, or NULL once the store has them */
    KsSampleLocation samples_at;
} KsResult;

/* One row of /devices. */
typedef struct {
#include "model/fields/device.def"
} KsDevice;

/* One row of /runs. */
typedef struct {
#include "model/fields/run.def"
} KsRun;

/* One row of /sensors. */
typedef struct {
#include "model/fields/reading.def"
} KsReading;

/* One row of /workloads. */
typedef struct {
#include "model/fields/workload.def"
} KsWorkloadRow;

#undef FIELD

extern const KsSchema ks_case_schema; /* the first fields of ks_result_schema */
extern const KsSchema ks_result_schema, ks_device_schema, ks_run_schema, ks_reading_schema,
    ks_workload_schema;

/* Starts with every field at its initial value. */
KsResult *ks_result_new(const KsCase *spec); /* copies `spec`, which may be NULL */

KsResult *ks_result_copy(const KsResult *result);

void ks_case_free(KsCase *spec);
void ks_result_free(KsResult *result);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KsCase, ks_case_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KsResult, ks_result_free)

/* The value of a parameter, or else of a column, opt.NAME or env.NAME. FALSE where there is none.
 */
gboolean ks_case_lookup(const KsCase *spec, const char *name, KsValue *value);

/* As ks_case_lookup(), for a record of this schema: a case, or the one that starts a result. */
gboolean ks_record_lookup(const KsSchema *schema, const KsCase *spec, const char *name,
                          KsValue *value);

extern const char *const ks_status_names[KS_ERROR + 1];

/* The codes of the column `reason`. Each ks_status is one too: the usual reason for that status. */
typedef enum {
    KS_NO_TYPE = KS_ERROR + 1,
    KS_NO_DEVICE,
    KS_NO_GROUP,
    KS_TOO_MANY_PAIRS,
    KS_JOB_ENDED, /* from here on, the case was not run to an outcome of its own */
    KS_JOB_ENDED_TWICE,
    KS_DEVICE_RETIRED,
    KS_RANK_LOST,
    KS_INTERRUPTED,
} KsReason;

/* Takes a ks_status or a KsReason, and sets the status, the reason, and the message as one line.
 * Any but KS_OK clears times and rates. */
void ks_result_set_status(KsResult *result, int reason, const char *message);
ks_status ks_result_status(const KsResult *result);
int ks_result_reason(const KsResult *result);
const char *ks_reason_name(int reason);

static inline gboolean ks_result_was_not_run(const KsResult *result)
{
    return ks_result_reason(result) >= KS_JOB_ENDED;
}

/* With case_id, the key of a row: its model or device, by the mode; a collective's members; or
 * empty, where the case found no device. */
const char *ks_result_device_key(const KsResult *result);

/* ks_throttle bits as the words of the column `throttle`; and whether any of those is abnormal. */
const char *ks_throttle_words(unsigned reasons);
gboolean ks_throttle_is_abnormal(const char *words);

static inline gboolean ks_status_is_skip(ks_status status)
{
    return status != KS_OK && status < KS_WRONG;
}

static inline gboolean ks_status_is_failure(ks_status status)
{
    return status >= KS_WRONG;
}
