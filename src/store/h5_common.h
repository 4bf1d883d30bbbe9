/* What the HDF5 reader and writer share. */
#pragma once

#include <glib.h>
#include <hdf5.h>

#include "model/columns.h"

/* An identifier of any kind that closes itself: g_auto(KsHandle). */
typedef hid_t KsHandle;

static inline void ks_handle_close(KsHandle handle)
{
    H5Idec_ref(handle);
}

G_DEFINE_AUTO_CLEANUP_FREE_FUNC(KsHandle, ks_handle_close, H5I_INVALID_HID)

/* Where a column lies in a packed row. */
typedef struct {
    KsColumn column;
    size_t offset, size;
    const char *last_text; /* that a reader found there */
} KsPackedColumn;

/* One row of /columns. */
typedef struct {
    const char *name, *role, *unit, *initial, *help;
} KsColumnInfo;

extern const KsSchema ks_column_info_schema;

/* After a failure, HDF5 would print pages of its own, at once and when the process ends. */
static inline void ks_h5_silence_errors(void)
{
    H5dont_atexit();
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
}

#define KS_BLOCK_BYTES (1 << 20) /* rows are packed, compressed and read in blocks of this size */
