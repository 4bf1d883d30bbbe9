/* --expect BACKEND=COUNT. */
#pragma once

#include "placement/fleet.h"
#include "run/request.h"

/* Checks how the options are written. */
gboolean ks_expectations_check(const KsRequest *request, GError **error);

/* Whether enough devices have measured one of `rows`; without rows, whether enough have a rank to
 * do so. Says where they are lacking. */
gboolean ks_expectations_met(const KsRequest *request, const KsFleet *fleet, const GPtrArray *rows);
