/* Reads a sweep or shapes file into memory. */
#pragma once

#include <glib.h>

/* The whole of a UTF-8 file of at most 16 MiB. The error names the file. */
char *ks_text_file_read(const char *path, GError **error);
