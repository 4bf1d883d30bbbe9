/* A number as a spreadsheet saves it, turned into one as a sweep writes it. */
#pragma once

#include "keys/location.h"

/* Appends the cell without its thousands marks. `separator` is the file's. `extents` is NULL, or
 * lists the keys to use where the marks may as well stand between extents, as in "256 256". */
gboolean ks_csv_append_number(GString *out, const char *cell, char separator, const char *extents,
                              KsLocation location, GError **error);
