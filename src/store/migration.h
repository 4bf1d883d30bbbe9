/* Gives what earlier releases stored the facts that they did not state. */
#pragma once

#include "model/records.h"

/* Fills in `time_s` and `reason`, and the method of the row's `run`, which may be NULL. */
void ks_migrate_result(KsResult *result, KsRun *run);
