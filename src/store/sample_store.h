/* The samples and sensor readings of a results file, which are too many for memory. Each lies in
 * the published file or in the journal. Both are held open, so they outlive their names. */
#pragma once

#include "store/contents.h"

typedef struct {
    int journal_fd; /* not owned */
    int64_t reading_count;
    int64_t lost; /* rows' samples and batches of readings that could not be read back */
    struct KsPublished *published;
    GArray *batches; /* where the journal has readings */
} KsSampleStore;

void ks_sample_store_init(KsSampleStore *store, int journal_fd);
void ks_sample_store_clear(KsSampleStore *store);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(KsSampleStore, ks_sample_store_clear)

/* From now on, all of it lies in this published file. On failure nothing changes. */
gboolean ks_sample_store_attach(KsSampleStore *store, const char *path, GError **error);

/* Reads the published part through, and returns whether it is sound. */
gboolean ks_sample_store_verify(KsSampleStore *store);

/* A new array, with NaN for what is lost. */
double *ks_sample_store_get(KsSampleStore *store, const KsResult *result);

/* The journal takes readings (KsReading) in batches, a column at a time. Noting one makes it part
 * of the store, unless the published file has its `first` row already. */
GVariant *ks_readings_encode(const GArray *readings);
void ks_sample_store_note_readings(KsSampleStore *store, int64_t first, GVariant *batch,
                                   int64_t offset);

/* At most reading_count of them, in order. */
typedef void (*KsTakeReading)(const void *reading, void *data);
void ks_sample_store_each_reading(KsSampleStore *store, KsTakeReading take, void *data);
