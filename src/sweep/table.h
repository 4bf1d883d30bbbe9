/* The rows of a shapes file, as people save them. */
#pragma once

#include "model/records.h"
#include "sweep/layer.h"

typedef struct {
    const KsRegistry *registry;
    const GPtrArray *ops;   /* whose keys the columns are; with none, an `op` column names them */
    const KsLayer *renames; /* columns.THEIRS, of which the first to fit a title holds */
    GHashTable *renamed;    /* gains the keys of those that fit one */
    int64_t max_rows;
    GPtrArray *warnings;
} KsTableRequest;

typedef struct {
    KsPlace place;         /* of the header */
    GPtrArray *ops;        /* those of the request, or else of the rows */
    const char *ignored;   /* 'columns "a", "b"', or NULL */
    gboolean follows_blas; /* by its looks: it has leading dimensions, or N for not transposed */
    KsLayer columns;       /* those that are kept; they have no values */
    const char *hash;      /* SHA-256 of the file */
    GArray *rows;
    GArray *unrun;  /* of KsWorkloadRow: the rows that stand for no op */
    GString *texts; /* a cell for each row and column, each ending in NUL */
} KsTable;

/* `file` is interned, and names the text in messages. A table has at least one row. */
KsTable *ks_table_parse(const char *file, const char *text, const KsTableRequest *request,
                        GError **error);
void ks_table_free(KsTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KsTable, ks_table_free)

/* NULL where the row is for all of the request's ops. */
const ks_op *ks_table_row_op(const KsTable *table, int index);

/* Where the row stands and how much it counts; the texts of its problem are empty. */
KsWorkloadRow ks_table_weigh(const KsTable *table, int index);

/* The keys of the cells that are not empty. Their texts belong to the table. */
KsLayer ks_table_row(const KsTable *table, int index);
