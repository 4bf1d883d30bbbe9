/* Tells the user where the launch does not fit the machines. */
#pragma once

#include "cluster/fleet.h"
#include "run/request.h"

/* All the backends, or those with a device in a fleet. The list ends with NULL. */
GPtrArray *ks_backend_names(const KsRegistry *registry, const KsFleet *present_in);

/* Warns, once, of unused devices and idle ranks, with the launch line to use; and of hosts that
 * lack what others have. Only `backends` count; the list ends with NULL. */
void ks_advise(const KsFleet *fleet, const char *const *backends, KsCpuUnit unit);

/* Checks the --expect options. Without a fleet, only how they are written. With one, says where
 * devices are lacking, and sets `met`. */
gboolean ks_check_expectations(const KsRequest *request, const KsFleet *fleet, gboolean *met,
                               GError **error);
