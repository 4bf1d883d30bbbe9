/* The results file in HDF5. */
#pragma once

#include "store/sample_store.h"

/* Writes the whole file to an empty `fd`. The contents must be tidy. FALSE leaves the cause in
 * errno. */
gboolean ks_h5_write(int fd, const KsContents *contents, KsSampleStore *samples);

/* Fills empty `contents` from a file, whose samples and readings stay where they are. A file that
 * cannot be used is bad input. */
gboolean ks_h5_read(const char *path, KsContents *contents, GError **error);
