/* What a finished run prints, and its exit code. */
#pragma once

#include "run/recorder.h"

/* Counts the devices that measured, while a warning can still reach the file. */
void ks_verdict_prepare(KsRecorder *recorder);

/* Judges the published rows of the run's cases, those of earlier launches too. */
int ks_verdict(const KsRecorder *recorder);
