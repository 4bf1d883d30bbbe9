/* Tells the user where the launch does not fit the machines. */
#pragma once

#include "cluster/fleet.h"
#include "run/request.h"

/* All the backends, or those with a device in a fleet. The list ends with NULL. */
GPtrArray *ks_backend_names(const KsRegistry *registry, const KsFleet *present_in);

/* Warns, once, of unused devices and idle ranks, with the launch line to use; and of hosts that
 * lack what others have. Only `backends` count; the list ends with NULL. */
void ks_advise(const KsFleet *fleet, const char *const *backends, KsCpuUnit unit);

/* Checks how the --expect options are written. */
gboolean ks_expectations_check(const KsRequest *request, GError **error);

/* Whether enough devices have measured one of `rows`; without rows, whether enough have a rank to
 * do so. Says where they are lacking. */
gboolean ks_expectations_met(const KsRequest *request, const KsFleet *fleet, const GPtrArray *rows);
