/* The rows of a shapes file, as people save them. */
#pragma once

#include "model/records.h"
#include "shapes/titles.h"

/* What the reading of a file depends on, and where it reports. */
typedef struct {
    const KsRegistry *registry;
    const GPtrArray *ops;   /* whose keys the columns are; with none, an `op` column names them */
    const KsLayer *renames; /* columns.THEIRS, of which the first to fit a title holds */
    GHashTable *renamed;    /* gains the keys of those that fit one */
    int64_t max_rows;
    GPtrArray *warnings;
} KsShapesContext;

typedef struct {
    int line;
    guint start;           /* of its first cell in `texts` */
    const ks_op *op;       /* NULL where the row is for all of the context's */
    KsWorkloadRow *stated; /* by its workload columns, with defaults for what cannot be read */
} KsShapesRow;

typedef struct {
    KsLocation location;   /* of the header */
    const char *hash;      /* SHA-256 */
    GPtrArray *ops;        /* those of the context, or else of the rows */
    gboolean follows_blas; /* by its looks: it has leading dimensions, or N for not transposed */
    KsLayer columns;       /* those that give a key; their values are unused */
    GArray *rows, *others; /* of KsShapesRow. The others are not run, and have no cells */
    GString *texts;        /* a cell for each row and column, each ending in NUL */
} KsShapesFile;

/* `path` is interned, and names the text in messages. A file has at least one row. */
KsShapesFile *ks_shapes_file_parse(const char *path, const char *text,
                                   const KsShapesContext *context, GError **error);
void ks_shapes_file_free(KsShapesFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KsShapesFile, ks_shapes_file_free)

/* The keys of the cells that are not empty. Their texts belong to the file. */
KsLayer ks_shapes_file_keys(const KsShapesFile *file, const KsShapesRow *row);

/* The KEY=VALUE words of the row's `regime`. Any other word there is a label of the user's. */
KsLayer ks_shapes_file_regime(const KsShapesFile *file, const KsShapesRow *row);
