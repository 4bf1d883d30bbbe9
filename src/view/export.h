/* Records as CSV or JSON on stdout, for scripts. Values are those of the results file. */
#pragma once

#include "model/columns.h"

typedef enum { KS_FORMAT_TABLE, KS_FORMAT_CSV, KS_FORMAT_JSON } KsFormat;

void ks_export(KsFormat format, const GArray *columns, const GPtrArray *records);
