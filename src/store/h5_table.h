/* Reads tables and ranges from a results file, a block at a time. Private to this room. */
#pragma once

#include "store/h5_common.h"

/* Fails, as bad input, unless this is a results file of a format that we know. */
hid_t ks_h5_open(const char *path, GError **error);
gboolean ks_h5_refuse_damaged(const char *path, GError **error);

/* -1 unless it is a dataset of one dimension. */
hssize_t ks_h5_length(hid_t dataset);
gboolean ks_h5_read_range(hid_t dataset, hid_t type, hsize_t start, hsize_t count, void *data);

/* A table on disk, and the packed rows that HDF5 converts it to for us. */
typedef struct {
    const KsSchema *schema;
    KsHandle dataset, type;
    GArray *packed; /* KsPackedColumn; a column has its field if the schema has one of its title */
    hssize_t length;
} KsTableReader;

/* Clear it even on failure. A table that the file's release did not write is empty. */
gboolean ks_table_reader_open(KsTableReader *table, hid_t file, const char *name,
                              const KsSchema *schema);
void ks_table_reader_clear(KsTableReader *table);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(KsTableReader, ks_table_reader_clear)

/* Calls `take` with each packed row, until it returns FALSE. With NULL, it only checks them. */
typedef gboolean (*KsTakeRow)(const KsTableReader *table, const char *row, void *data);
gboolean ks_table_reader_read(const KsTableReader *table, KsTakeRow take, void *data);

/* `spec` is the record's case, if it has one; a column that is no field is then a parameter. */
void ks_table_reader_unpack(const KsTableReader *table, const char *row, void *record,
                            KsCase *spec);
