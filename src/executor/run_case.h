/* Runs one case on an open device: admits it, prepares it, times it and checks it. */
#pragma once

#include "measure/device.h"

/* Fills in the outcome of result->spec, whatever it is. `team` is NULL but for a collective, whose
 * members all call this and all get the same status and times. */
void ks_run_case(KsOpenDevice *device, const KsTeam *team, KsResult *result);
