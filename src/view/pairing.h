/* Sets each variant of a problem beside the baseline that it is most like. */
#pragma once

#include "model/records.h"

/* Rows that differ only in their repeat, or in which device of a model took them. */
typedef struct {
    const KsResult *row; /* the first */
    const char *value;   /* in the column compared */
    const char *label;   /* the value, and whatever else tells it from others beside one baseline */
    double median_s;     /* of the rows' medians; NaN unless all are ok */
    const char *status;
} KsRival;

typedef struct {
    KsRival baseline;
    GArray *others; /* KsRival */
} KsLine;

/* The text of a column, a parameter, opt.NAME or env.NAME; NULL where the row has none. */
const char *ks_pairing_value(const KsResult *row, const char *by);

/* KsLine for the rows of one op, one for each baseline variant, sweep by sweep. Variants of a
 * problem that has no baseline are counted into `unpaired`. */
GArray *ks_pairing_lines(const GPtrArray *rows, const char *by, const char *baseline,
                         int *unpaired);
