/* The cases that wait for one place: a device model, or one device. Private to the schedule. */
#pragma once

#include "cluster/standing.h"
#include "executor/seat.h"

/* The cases from `start` to `end` of a queue, which go to one rank. */
typedef struct {
    guint start, end;
    const KsDevice *failed_on; /* if this is a second try */
} KsBundle;

typedef struct {
    GPtrArray *cases; /* in order */
    GPtrArray *seats; /* that still take from it */
    guint next;
    GQueue returned; /* KsBundle: second tries, and what lost ranks had */
} KsQueue;

/* Repeat by repeat, and dearest first. The variants of one problem and repeat compare equal. */
int ks_compare_cases(const void *a, const void *b);

KsQueue *ks_queue_new(void);
void ks_queue_free(KsQueue *queue);

/* The next cases for a seat, or with NULL for anyone; empty if there are none. A second try goes to
 * another device, and if it can to one that has not just failed too. */
KsBundle ks_queue_take(KsQueue *queue, const KsSeat *seat, const KsStanding *standing);

void ks_queue_return(KsQueue *queue, KsBundle bundle);

gboolean ks_queue_has_other_device(const KsQueue *queue, const KsDevice *device);
