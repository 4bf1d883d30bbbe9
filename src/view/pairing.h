/* Sets each variant of a problem beside the baseline that it is most like. */
#pragma once

#include "model/columns.h"

/* Rows that differ only in their repeat, or in which device of a model took them. */
typedef struct {
    const KsResult *row; /* the first */
    const char *value;   /* in the column compared */
    const char *label;   /* the value, and whatever else tells it from others beside one baseline */
    double time_s, median_s; /* the medians over the rows; NaN unless all are ok */
    const char *status;
} KsVariantTime;

typedef struct {
    KsVariantTime baseline;
    GArray *others; /* KsVariantTime */
} KsComparison;

/* The text of a column, a parameter, opt.NAME or env.NAME; NULL where the row has none. */
const char *ks_pairing_value(const KsResult *row, const char *by);

typedef struct KsPairing KsPairing;

/* The roles in `columns` (KsColumn) say what tells variants apart, and which may be compared. */
KsPairing *ks_pairing_new(const GArray *columns, const char *by, const char *baseline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KsPairing, g_free)

/* KsComparison for the rows of one op, one for each baseline variant, sweep by sweep. */
GArray *ks_pairing_lines(KsPairing *pairing, const GPtrArray *rows);

/* Says how many variants so far had no baseline to be compared with, and why. */
void ks_pairing_warn(const KsPairing *pairing);
