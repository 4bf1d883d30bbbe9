/* Records as CSV or JSON on stdout, for scripts. Values are those of the results file. */
#pragma once

#include "cli/options.h"
#include "model/columns.h"

void ks_export(KsFormat format, const GArray *columns, const GPtrArray *records);
