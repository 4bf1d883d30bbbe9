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
    KsHandle dataset, type;
    GArray *slots; /* KsSlot; a column has its field if the schema has one of its title */
    hssize_t length;
} KsSource;

/* Clear it even on failure. A table that the file lacks is empty, if it is `optional`. */
gboolean ks_source_open(KsSource *source, hid_t file, const char *name, const KsSchema *schema,
                        gboolean optional);
void ks_source_clear(KsSource *source);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(KsSource, ks_source_clear)

/* Calls `take` with each packed row, until it returns FALSE. */
typedef gboolean (*KsTakeRow)(const KsSource *source, const char *row, void *data);
gboolean ks_source_read(const KsSource *source, KsTakeRow take, void *data);

/* `spec` is the record's case, if it has one; a column that is no field is then a parameter. */
void ks_source_unpack(const KsSource *source, const char *row, void *record, KsCase *spec);
