/* Tells the user where the launch does not fit the machines. */
#pragma once

#include "cluster/job.h"
#include "placement/fleet.h"
#include "run/request.h"

/* All the backends, or those with a device in a fleet. The list ends with NULL. */
GPtrArray *ks_backend_names(const KsRegistry *registry, const KsFleet *present_in);

/* Warns, once, of unused devices and idle ranks, with the launch line to use; and of hosts that
 * lack what others have. Only `backends` count; the list ends with NULL. Returns how many devices
 * have no rank, as words such as cuda=3. */
const char *ks_advise(const KsRequest *request, const KsJob *job, const KsFleet *fleet,
                      const char *const *backends);

/* Warns if the launch hides a host's devices from one another's ranks. */
void ks_advise_on_collectives(const KsFleet *fleet, const char *backend);

/* Warns of the tightest CPU quota that cut a placement down. One below a whole CPU is bad input. */
gboolean ks_advise_on_quota(const KsFleet *fleet, GError **error);

/* Checks how the --expect options are written. */
gboolean ks_expectations_check(const KsRequest *request, GError **error);

/* Whether enough devices have measured one of `rows`; without rows, whether enough have a rank to
 * do so. Says where they are lacking. */
gboolean ks_expectations_met(const KsRequest *request, const KsFleet *fleet, const GPtrArray *rows);
