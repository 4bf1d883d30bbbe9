/* Decides which rank measures which case next. Pure: no MPI and no clock.
 *
 * Cases run in phases, one for each backend and value of `neighbours`. The CPU comes last, since a
 * CPU case and the host side of a GPU case would slow each other. In a phase each device model has
 * a queue, or with `replicate` each device. With neighbours=same, every device runs every case, one
 * case at a time; with neighbours=idle, a host has one case in flight. */
#pragma once

#include "cluster/standing.h"
#include "executor/seat.h"

typedef struct KsSchedule KsSchedule;

typedef struct {
    const KsCase *spec;
    const KsSeat *seat;
} KsAssignment;

/* Whether a case still needs a row at a place; see ks_result_place(). */
typedef gboolean (*KsIsPending)(const KsCase *spec, const char *place, void *data);

typedef struct {
    const GPtrArray *seats;
    int ranks;
    gboolean replicate;
    KsStanding *standing;
    KsIsPending is_pending;
    /* A pending row that no one is left to measure; the seat was the last who could. */
    void (*give_up)(const KsAssignment *orphan, void *data);
    void *data;
} KsTerms;

typedef enum { KS_PASSED, KS_FAILED, KS_UNTRIED } KsOutcome;

static inline gboolean ks_case_is_for_all(const KsCase *spec)
{
    return g_str_equal(spec->neighbours, "same");
}

/* The cases must outlive it. Those whose backend has no seat are left out. */
KsSchedule *ks_schedule_new(KsTerms terms, const GPtrArray *cases);
void ks_schedule_free(KsSchedule *schedule);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KsSchedule, ks_schedule_free)

int64_t ks_schedule_rows(const KsSchedule *schedule); /* that it gives in all */
gboolean ks_schedule_is_done(const KsSchedule *schedule);

/* Gives an idle rank a case. Call it until it returns FALSE, after each of the calls below. */
gboolean ks_schedule_next(KsSchedule *schedule, KsAssignment *assignment);

/* The rank has finished its case. TRUE if the result is the case's row. FALSE if another device
 * will try it, or if this one has a row already and only kept the others company. */
gboolean ks_schedule_finish(KsSchedule *schedule, int rank, KsOutcome outcome);

/* The rank is gone. Its cases go to the others of its queues. */
void ks_schedule_lose(KsSchedule *schedule, int rank);

/* While `held`, rank 0 gets no case for its CPU, unless all the others wait for it. */
void ks_schedule_hold(KsSchedule *schedule, gboolean held);

/* The rank's case is warm, and waits for the start. */
void ks_schedule_ready(KsSchedule *schedule, int rank);

/* TRUE, once, when every device is ready, has failed or is gone. */
gboolean ks_schedule_take_start(KsSchedule *schedule);
