/* Decides which rank measures which case next. Pure: no MPI and no clock.
 *
 * Each device model has a queue, or with `replicate` each device. A queue is in order of repeat,
 * then dearest first. The variants of one problem and repeat go to one rank together. Backends take
 * turns, the CPU last, since a CPU case and the host side of a GPU case would slow each other. */
#pragma once

#include "executor/supervisor.h"

typedef struct KsSchedule KsSchedule;

typedef struct {
    const KsCase *spec;
    const KsSeat *seat;
} KsAssignment;

/* Whether a case still needs a row at a place; see ks_result_place(). */
typedef gboolean (*KsIsPending)(const KsCase *spec, const char *place, void *data);

/* `seats` and `cases` must outlive it. Cases whose backend has no seat are left out. */
KsSchedule *ks_schedule_new(const GPtrArray *seats, int ranks, const GPtrArray *cases,
                            gboolean replicate, KsIsPending is_pending, void *data);
void ks_schedule_free(KsSchedule *schedule);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KsSchedule, ks_schedule_free)

/* Rows that are neither finished nor given up. */
int64_t ks_schedule_left(const KsSchedule *schedule);

/* FALSE if the rank is busy or lost, or has nothing to do for now. */
gboolean ks_schedule_next(KsSchedule *schedule, int rank, KsAssignment *assignment);

/* The rank has finished its case. TRUE if that may have given other ranks something to do. */
gboolean ks_schedule_finish(KsSchedule *schedule, int rank);

/* The rank is gone. Its cases go to the others of its queues; those that no one is left to
 * measure are given up, and returned as KsAssignment. */
GArray *ks_schedule_lose(KsSchedule *schedule, int rank);
