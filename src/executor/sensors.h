/* Reads a device's sensors about once a second, for the executor's rank. A reading takes
 * milliseconds and could slow a short burst, so one that falls due in a burst waits for its end. */
#pragma once

#include "executor/channel.h"
#include "measure/device.h"

typedef struct KsSensors KsSensors;

KsSensors *ks_sensors_start(KsOpenDevice *device, KsChannel *channel);
void ks_sensors_stop(KsSensors *sensors);

/* Before a burst: takes any reading that is due, and then none for a second. */
void ks_sensors_pause(KsSensors *sensors);
