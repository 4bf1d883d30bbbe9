/* Reads a device's sensors into a result, outside the timed region. */
#pragma once

#include "measure/measure.h"

typedef struct KsMeter KsMeter;

/* Clock, temperature and throttling, as they are now. */
void ks_meter_glance(KsBench *bench, KsResult *result);

/* The same and power, over the time from start to stop, read from a second thread. */
KsMeter *ks_meter_start(KsBench *bench);
void ks_meter_stop(KsMeter *meter, KsResult *result);
