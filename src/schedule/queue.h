/* The cases that wait for one device model, or one device. Private to the schedule. */
#pragma once

#include "model/assigned_device.h"
#include "schedule/health.h"

/* The cases from `start` to `end` of a queue, which go to one rank. */
typedef struct {
    guint start, end;
    const KsDevice *failed_on; /* if this is a second try */
} KsCaseRange;

typedef struct {
    GPtrArray *cases;    /* in order */
    GPtrArray *assigned; /* that still take from it */
    guint next;
    GQueue returned; /* KsCaseRange: second tries, and what lost ranks had */
} KsQueue;

/* Repeat by repeat, and dearest first. The variants of one problem and repeat compare equal. */
int ks_compare_cases(const void *a, const void *b);

KsQueue *ks_queue_new(void);
void ks_queue_free(KsQueue *queue);

/* The next cases for a device, or with NULL for anyone; empty if there are none. A second try goes
 * to another device, and if it can to one that has not just failed too. */
KsCaseRange ks_queue_take(KsQueue *queue, const KsAssignedDevice *assigned, const KsHealth *health);

/* Whether a rank that has `count` cases may take more, without leaving others idle: plenty are
 * left, and the next should last no longer than `short_case` did. */
gboolean ks_queue_may_take_ahead(const KsQueue *queue, const KsCase *short_case, guint count);

void ks_queue_return(KsQueue *queue, KsCaseRange range);

gboolean ks_queue_has_other_device(const KsQueue *queue, const KsDevice *device);
