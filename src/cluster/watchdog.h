/* A thread that acts when the main one is stuck in a collective, where nothing else can reach it.
 */
#pragma once

#include <glib.h>

typedef struct KsWatchdog KsWatchdog;

/* Must end the process. It runs while the main thread cannot leave ks_watchdog_stop(). */
typedef void (*KsBark)(gboolean interrupted, void *data);

/* Barks after `timeout_s`, or `grace_s` after a wish to stop. */
KsWatchdog *ks_watchdog_start(double timeout_s, double grace_s, KsBark bark, void *data);
void ks_watchdog_stop(KsWatchdog *watchdog);
