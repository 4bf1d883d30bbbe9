/* Reads the small files of /proc and /sys. Private to this room. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* An empty text if it cannot be read. `size` may be NULL. */
G_GNUC_PRINTF(2, 3) char *ks_read_host_file(gsize *size, const char *path_format, ...);

/* 0 if `label` is not in the text. */
int64_t ks_number_after(const char *text, const char *label);
