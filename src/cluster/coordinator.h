/* What rank 0 does: hands out the pending cases, measures too, and passes on every result. */
#pragma once

#include "cluster/member.h"
#include "cluster/schedule.h"

/* Where results go. A function that returns FALSE stops the run, and keeps the reason itself. */
typedef struct {
    void *data;
    KsIsPending is_pending;
    void (*expect)(int64_t more_rows, void *data);
    gboolean (*record)(KsResult *result, void *data); /* takes it */
    gboolean (*tick)(void *data);                     /* several times a second */
    /* Takes a result that is no row: another device tries its case, or this one has a row already.
     */
    gboolean (*set_aside)(KsResult *result, void *data);
    void (*sense)(const char *host, const char *uuid, const KsReading *reading, void *data);
    KsBlame blame;

    /* A collective can end the job. Before the first, all else is made safe by `secure`. Before
     * each, `announce` fails its rows and stores them durably, to stand if the job does end;
     * afterwards each is replaced by `record` or taken back by `retract`. */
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
    /* What lasts from one ks_coordinate() to the next; NULL before the first. */
    KsStanding *standing;
    KsMember *member;
} KsCampaign;

void ks_campaign_clear(KsCampaign *campaign);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(KsCampaign, ks_campaign_clear)

/* TRUE if every pending case has its row; FALSE if it was stopped. The cases must outlive the
 * campaign. */
gboolean ks_coordinate(KsCampaign *campaign, const GPtrArray *cases);

/* Why a seat measures no more, or NULL if it does. */
const char *ks_campaign_absence(const KsCampaign *campaign, const KsSeat *seat);
