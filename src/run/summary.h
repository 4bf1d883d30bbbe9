/* The end of a run that is complete: what it prints, and its exit code. */
#pragma once

#include "recorder/recorder.h"
#include "run/launch.h"
#include "sweep/sweep.h"

/* Publishes, and judges the rows of the run's cases, those of earlier launches too. */
int ks_finish_run(const KsLaunch *launch, const KsSweep *sweep, KsRecorder *recorder);
