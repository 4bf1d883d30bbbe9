/* What a finished run prints, and its exit code. */
#pragma once

#include "run/recorder.h"

/* Judges the published rows of the run's cases, those of earlier launches too. */
int ks_verdict(const KsRecorder *recorder);
