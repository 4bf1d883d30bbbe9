/* What rank 0 does: hands out the pending cases, measures too, and passes on every result. */
#pragma once

#include "cluster/fleet.h"
#include "cluster/schedule.h"

/* Where results go. A function that returns FALSE stops the run, and keeps the reason itself. */
typedef struct {
    void *data;
    KsIsPending is_pending;
    void (*begin)(int64_t rows, void *data);
    gboolean (*record)(KsResult *result, void *data); /* takes it */
    gboolean (*tick)(void *data);                     /* several times a second */
    void (*warn)(const char *text, void *data);

    /* A collective can end the job. Before the first, all else is made safe by `secure`. Before
     * each, `announce` durably stores the rows that are to stand if the job does end; afterwards
     * each is replaced by `record` or taken back by `retract`. */
    gboolean (*secure)(void *data);
    gboolean (*announce)(const GPtrArray *rows, void *data);
    void (*retract)(const KsResult *row, void *data);
    /* The job is about to be aborted, from another thread; returns its exit code. */
    int (*abandon)(gboolean interrupted, void *data);
} KsSink;

typedef struct {
    KsJob *job;
    const KsFleet *fleet;
    const KsRegistry *registry;
    gboolean replicate;
    KsSink sink;
} KsCampaign;

/* TRUE if every pending case has its row; FALSE if it was stopped. */
gboolean ks_coordinate(const KsCampaign *campaign, const GPtrArray *cases);
