/* The problem and settings that one value from each axis of a grid gives. */
#pragma once

#include "sweep/grid.h"

typedef struct {
    const KsGrid *grid;
    KsCursor *cursors; /* one for each common axis */
    KsCase spec;
    KsProblem problem;
    KsNamedValue shorthands[KS_MAX_PARAMS + 1]; /* as given; the last has no name */
    gboolean exists;
    ks_message why;
} KsPoint;

/* Puts the settings into `spec`, and fills all that follows it. */
void ks_point_describe(KsPoint *point);

/* Sets threads and options from a variant's axes. */
void ks_case_apply_variant(KsCase *draft, const GPtrArray *axes, const KsCursor *cursors);
