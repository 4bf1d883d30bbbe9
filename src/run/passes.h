/* Goes through a sweep: once, or with --duration again and again, as further repeats. */
#pragma once

#include "recorder/recorder.h"
#include "run/launch.h"

/* Adds the cases of later passes to the recorder's, up to --max-cases. FALSE if it was stopped. */
gboolean ks_run_passes(const KsLaunch *launch, KsRecorder *recorder);
