/* The results file in HDF5. */
#pragma once

#include "store/contents.h"

/* The whole file, built in memory: HDF5 does not recover from a failed write, and we must.
 * The contents must be tidy. */
GBytes *ks_h5_encode(const KsContents *contents, GError **error);

/* Fills empty `contents` from a file. A file that cannot be used is bad input. */
gboolean ks_h5_read(const char *path, KsContents *contents, GError **error);
