/* Decides which rank measures which case next. Pure: no MPI and no clock.
 *
 * Cases run in phases, one for each backend and value of `neighbours`. The CPU comes last, since a
 * CPU case and the host side of a GPU case would slow each other. In a phase each device model has
 * a queue, or with `replicate` each device. With neighbours=same, every device runs every case, one
 * case at a time; with neighbours=idle, a host has one case in flight. */
#pragma once

#include "model/assigned_device.h"
#include "schedule/health.h"

typedef struct KsSchedule KsSchedule;

typedef struct {
    const KsCase *spec;
    const KsAssignedDevice *assigned;
} KsScheduledCase;

/* Whether a case still needs a row under a device key; see ks_result_device_key(). */
typedef gboolean (*KsIsPending)(const KsCase *spec, const char *device_key, void *data);

typedef struct {
    const GPtrArray *assigned; /* KsAssignedDevice */
    int ranks;
    gboolean replicate;
    KsHealth *health;
    KsIsPending is_pending;
    void *data;
} KsScheduleInput;

typedef enum { KS_PASSED, KS_FAILED, KS_UNTRIED } KsOutcome;

/* The cases must outlive it. Those whose backend has no device are left out. */
KsSchedule *ks_schedule_new(KsScheduleInput input, const GPtrArray *cases);
void ks_schedule_free(KsSchedule *schedule);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KsSchedule, ks_schedule_free)

int64_t ks_schedule_rows(const KsSchedule *schedule); /* that it gives in all */
gboolean ks_schedule_is_done(const KsSchedule *schedule);

/* Gives a rank a case: an idle one, or one whose cases are so short that it should hold the next.
 * Call it until it returns FALSE, after each of the calls below. */
gboolean ks_schedule_next(KsSchedule *schedule, KsScheduledCase *next);

/* The rank has finished its oldest case. TRUE if the result is the case's row. FALSE if another
 * device will try it, or if this one has a row already and only kept the others company. */
gboolean ks_schedule_finish(KsSchedule *schedule, int rank, KsOutcome outcome, double wall_s);

/* Whether ranks hold cases that they have not begun, so that their results can wait a little. */
gboolean ks_schedule_is_ahead(const KsSchedule *schedule);

/* The rank is gone. Its cases go to the others of its queues. TRUE if it had one `in_flight`. */
gboolean ks_schedule_lose(KsSchedule *schedule, int rank, KsScheduledCase *in_flight);

/* A pending row that no device is left to measure, with the last that could have. */
gboolean ks_schedule_take_unplaceable(KsSchedule *schedule, KsScheduledCase *next);

/* While it is spared, rank 0 gets no case for its CPU, unless all the others wait for it. */
void ks_schedule_spare_rank0(KsSchedule *schedule, gboolean spares_rank0);

/* The rank's case is warm, and waits for the start. */
void ks_schedule_ready(KsSchedule *schedule, int rank);

/* TRUE, once, when every device is ready, has failed or is gone. */
gboolean ks_schedule_take_start(KsSchedule *schedule);
