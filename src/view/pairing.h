/* Sets each variant of a problem beside the baseline that it is most like. */
#pragma once

#include "model/columns.h"

/* Rows that differ only in their repeat, or in which device of a model took them. */
typedef struct {
    KsResult row;                /* the first, with the times, status and `converged` of them all */
    const KsResult *unconverged; /* the least precise of those that did not converge, or NULL */
    const char *value;           /* in the column compared */
    const char *label; /* the value, and whatever else tells it from others beside one baseline */
    GPtrArray *others; /* of a baseline: the KsPooled that it is compared with. They have: */
    const char *baseline_case_id;
    double baseline_median_s, speedup, baseline_time_s;
} KsPooled;

/* The text of a column, a parameter, opt.NAME or env.NAME; NULL where the row has none. */
const char *ks_pairing_value(const KsResult *row, const char *by);

/* The KsPooled that have the value `baseline`, owned by the array. The roles in `columns`
 * (KsColumn) say what tells variants apart, and which may be compared. `warnings` gains interned
 * lines. */
GPtrArray *ks_pair(const GPtrArray *results, const GArray *columns, const char *by,
                   const char *baseline, GPtrArray *warnings);
