/* The rows of a shapes file, as people save them. */
#pragma once

#include "sweep/layer.h"

typedef struct KsTable KsTable;

typedef struct {
    const KsRegistry *registry;
    const GPtrArray *ops; /* whose keys the columns are */
    int64_t max_rows;
    GPtrArray *warnings;
} KsTableRequest;

/* `file` is interned, and names the text in messages. A table has at least one row. */
KsTable *ks_table_parse(const char *file, const char *text, const KsTableRequest *request,
                        GError **error);
void ks_table_free(KsTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KsTable, ks_table_free)

int ks_table_row_count(const KsTable *table);

/* The keys of the cells that are not empty. Their texts belong to the table. */
KsLayer ks_table_row(const KsTable *table, int index);
