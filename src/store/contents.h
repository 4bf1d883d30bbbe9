/* The contents of a results file, in memory, but for its samples and readings. A row's key is its
 * case and place; the last wins. */
#pragma once

#include "model/columns.h"

#define KS_FORMAT_VERSION 1

typedef struct {
    GPtrArray *results, *devices, *runs; /* owned; `results` may hold NULLs until it is tidied */
    GPtrArray *attempts;                 /* failed results that others replaced */
    GArray *columns;                     /* KsColumn, of the results */
    GHashTable *index;
} KsContents;

KsContents *ks_contents_new(void);
void ks_contents_free(KsContents *contents);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KsContents, ks_contents_free)

/* These take their record. Devices and runs go to the given row, since results refer to them by
 * number; one that is missing in between, because its record was damaged, is left blank. */
void ks_contents_put_result(KsContents *contents, KsResult *result);
void ks_contents_put_device(KsContents *contents, int64_t row, KsDevice *device);
void ks_contents_put_run(KsContents *contents, int64_t row, KsRun *run);
void ks_contents_put_attempt(KsContents *contents, int64_t row, KsResult *attempt);

const KsResult *ks_contents_find(const KsContents *contents, const char *case_id,
                                 const char *place);
void ks_contents_drop(KsContents *contents, const char *case_id, const char *place);

/* Makes it fit to show or publish. A row that found no device goes once its case has another.
 * Rows are put in the order of `cases` (KsCase; may be NULL), after any others. */
void ks_contents_tidy(KsContents *contents, const GPtrArray *cases);
