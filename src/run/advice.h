/* Tells the user where the launch does not fit the machines. */
#pragma once

#include "cluster/job.h"
#include "placement/fleet.h"
#include "run/request.h"

/* Warns, once, of unused devices and idle ranks, with the launch line to use; and of hosts that
 * lack what others have. Only `backends` count. Returns how many devices
 * have no rank, as words such as cuda=3. */
const char *ks_advise(const KsRequest *request, const KsJob *job, const KsFleet *fleet,
                      const GPtrArray *backends);

/* Warns if the launch hides a host's devices from one another's ranks. */
void ks_advise_on_collectives(const KsFleet *fleet, const GPtrArray *backends);

/* Warns of the tightest CPU quota that cut a placement down. One below a whole CPU is bad input. */
gboolean ks_advise_on_quota(const KsFleet *fleet, GError **error);
