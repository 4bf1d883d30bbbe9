/* Tells a sick device from a bad case: a device is at fault when it fails a case that another of
 * its model passes. Pure. */
#pragma once

#include "model/records.h"

#define KS_STRIKES_TO_RETIRE 3 /* such cases, with no pass of its own in between */

typedef struct KsStanding KsStanding;

/* Told of each such case, as soon as both outcomes are in. */
typedef void (*KsBlame)(const KsDevice *device, gboolean retired, void *data);

KsStanding *ks_standing_new(KsBlame blame, void *data);
void ks_standing_free(KsStanding *standing);

/* The device and the case must outlive the standing. TRUE if a device was retired. */
gboolean ks_standing_note(KsStanding *standing, const KsDevice *device, const KsCase *spec,
                          gboolean passed);

gboolean ks_standing_is_retired(const KsStanding *standing, const KsDevice *device);
gboolean ks_standing_failed_last(const KsStanding *standing, const KsDevice *device);
