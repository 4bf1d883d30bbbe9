/* The rows of a shapes file, as people save them. */
#pragma once

#include "keys/layer.h"
#include "model/records.h"

typedef struct {
    const KsRegistry *registry;
    const GPtrArray *ops;   /* whose keys the columns are; with none, an `op` column names them */
    const KsLayer *renames; /* columns.THEIRS, of which the first to fit a title holds */
    GHashTable *renamed;    /* gains the keys of those that fit one */
    int64_t max_rows;
    GPtrArray *warnings;
} KsShapesContext;

typedef struct {
    KsLocation location;   /* of the header */
    GPtrArray *ops;        /* those of the request, or else of the rows */
    const char *ignored;   /* 'columns "a", "b"', or NULL */
    gboolean follows_blas; /* by its looks: it has leading dimensions, or N for not transposed */
    KsLayer columns;       /* those that are kept; they have no values */
    const char *hash;      /* SHA-256 of the file */
    GArray *rows;
    GArray *unrun;  /* of KsWorkloadRow: the rows that stand for no op */
    GString *texts; /* a cell for each row and column, each ending in NUL */
} KsShapesFile;

/* `file` is interned, and names the text in messages. A table has at least one row. */
KsShapesFile *ks_shapes_file_parse(const char *file, const char *text,
                                   const KsShapesContext *request, GError **error);
void ks_shapes_file_free(KsShapesFile *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KsShapesFile, ks_shapes_file_free)

/* NULL where the row is for all of the request's ops. */
const ks_op *ks_shapes_file_row_op(const KsShapesFile *table, int index);

/* Where the row stands and how much it counts; the texts of its problem are empty. */
KsWorkloadRow ks_shapes_file_weigh(const KsShapesFile *table, int index);

/* The keys of the cells that are not empty. Their texts belong to the table. */
KsLayer ks_shapes_file_row(const KsShapesFile *table, int index);
