/* How far a run has come, on stderr: one line that is redrawn on a terminal, plain lines in a log.
 */
#pragma once

#include "view/listing.h"

typedef struct {
    gboolean quiet;
    int64_t total, reported, remarks;
    KsTally tally;
    double start_s, duration_s, shown_at_s;
} KsProgress;

/* The run lasts `duration_s` at least. */
void ks_progress_begin(KsProgress *progress, double duration_s, gboolean quiet);
void ks_progress_expect(KsProgress *progress, int64_t more_rows);
double ks_progress_time_left_s(const KsProgress *progress); /* of that duration */

/* Says at once, quiet or not, what is amiss with a result: its remark, abnormal throttling, or its
 * failure, if that is among the run's first or its device's first of the kind. */
void ks_progress_report(KsProgress *progress, const KsResult *result);
void ks_warn_of_throttling(const char *host, const char *uuid, const char *reasons);
const char *ks_device_name(const char *host, const char *uuid);

void ks_progress_tick(KsProgress *progress);
void ks_progress_end(KsProgress *progress);
