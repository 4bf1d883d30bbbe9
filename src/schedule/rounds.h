/* The pending rows of collectives, as rounds. A round is an array of KsGroupCase that run at once.
 */
#pragma once

#include "schedule/schedule.h"

typedef struct {
    GPtrArray *members; /* KsAssignedDevice */
    KsResult *row;      /* with no outcome yet */
} KsGroupCase;

/* Adds a case's rounds. If the devices make no group of its kind, returns the row that says so. */
KsResult *ks_rounds_add(GPtrArray *rounds, const KsScheduleInput *input, const KsCase *spec);

/* Repeat by repeat, and group by group, so that a library need keep only one communicator. */
void ks_rounds_sort(GPtrArray *rounds);
