/* The contents of a results file, in memory, but for its samples and readings. A row's key is its
 * case and device key; the last wins. */
#pragma once

#include "model/columns.h"

#define KS_FORMAT_VERSION 1

typedef struct {
    GPtrArray *results, *devices, *runs; /* owned; `results` may hold NULLs until it is tidied */
    GPtrArray *attempts;                 /* failed results that others replaced */
    GPtrArray *workloads;                /* KsWorkloadRow, in the order of their runs */
    GArray *columns;                     /* KsColumn, of the results */
    GHashTable *index;
} KsContents;

KsContents *ks_contents_new(void);
void ks_contents_free(KsContents *contents);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KsContents, ks_contents_free)

/* These take what they are given. Workloads are passed over if their run has some already. */
void ks_contents_put_result(KsContents *contents, KsResult *result);
void ks_contents_put_attempt(KsContents *contents, int64_t row, KsResult *attempt);
void ks_contents_put_workloads(KsContents *contents, int64_t run, GPtrArray *rows);

/* Sets a row of `devices` or `runs`, unless its number is damaged. Results refer to
 * these by number, so a row in between whose record was lost stays blank. */
void ks_table_put_row(GPtrArray *table, const KsSchema *schema, int64_t row, GVariant *fields);

const KsResult *ks_contents_find(const KsContents *contents, const char *case_id,
                                 const char *device_key);
/* Whether the row's figures mean something else than this release's would. */
gboolean ks_contents_is_outdated(const KsContents *contents, const KsResult *row);
void ks_contents_drop(KsContents *contents, const char *case_id, const char *device_key);

/* Makes it fit to show or publish. A row that found no device goes once its case has another.
 * Rows are put in the order of `cases` (KsCase; may be NULL), after any others. */
void ks_contents_tidy(KsContents *contents, const GPtrArray *cases);
