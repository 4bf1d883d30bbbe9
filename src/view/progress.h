/* How far a run has come, on stderr: one line that is redrawn on a terminal, plain lines in a log.
 */
#pragma once

#include "view/listing.h"

typedef struct {
    gboolean quiet;
    int64_t total;
    KsTally tally;
    double start_s, shown_at_s;
} KsProgress;

void ks_progress_begin(KsProgress *progress, int64_t total, gboolean quiet);

/* Also reports the first failures as they happen, quiet or not. */
void ks_progress_add(KsProgress *progress, const KsResult *result);

void ks_progress_tick(KsProgress *progress);
void ks_progress_end(KsProgress *progress);
