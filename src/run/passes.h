/* Goes through a sweep: once, or with --duration again and again, as further repeats. */
#pragma once

#include "run/recorder.h"

/* Adds the cases of later passes to the recorder's, up to `max_cases`. FALSE if it was stopped. */
gboolean ks_run_passes(KsRecorder *recorder, int64_t max_cases);
