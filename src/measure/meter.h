/* Reads a device's sensors into a result, outside the timed region. */
#pragma once

#include "measure/device.h"

typedef struct KsMeter KsMeter;

/* Clock, temperature and throttling, as they are now. */
void ks_meter_read_once(KsOpenDevice *device, KsResult *result);

/* The same and power, over the time from start to stop, read from a second thread. */
KsMeter *ks_meter_start(KsOpenDevice *device);
void ks_meter_stop(KsMeter *meter, KsResult *result);
