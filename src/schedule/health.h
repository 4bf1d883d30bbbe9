/* Tells a sick device from a bad case: a device is at fault when it fails a case that another of
 * its model passes. Pure. */
#pragma once

#include "model/records.h"

#define KS_FAULTS_TO_RETIRE 3 /* such cases, with no pass of its own in between */

typedef struct KsHealth KsHealth;

KsHealth *ks_health_new(void);
void ks_health_free(KsHealth *health);

/* The device and the case must outlive it. TRUE if a device was retired. */
gboolean ks_health_add_outcome(KsHealth *health, const KsDevice *device, const KsCase *spec,
                               gboolean passed);

/* Where all members hang in one call, none can be named. TRUE once this one has hung so in
 * KS_FAULTS_TO_RETIRE different groups in a row, though other groups pass. */
gboolean ks_health_add_group_outcome(KsHealth *health, const KsDevice *device, const KsResult *row);
void ks_health_retire(KsHealth *health, const KsDevice *device);

/* The device of each such case, once, as soon as both outcomes are in; then NULL. */
const KsDevice *ks_health_take_faulty(KsHealth *health);

gboolean ks_health_is_retired(const KsHealth *health, const KsDevice *device);
gboolean ks_health_failed_last(const KsHealth *health, const KsDevice *device);
