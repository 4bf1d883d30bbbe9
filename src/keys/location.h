/* Refusals and warnings that say where the user wrote their cause. */
#pragma once

#include "model/sets.h"

typedef struct {
    const char *file; /* interned; NULL on the command line */
    int line;         /* from 1; 0 for the whole file */
} KsLocation;

/* All return FALSE. The last puts the location and key before the cause that `error` holds. */
gboolean ks_refuse_at(GError **error, KsLocation location, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
gboolean ks_refuse_name(GError **error, KsLocation location, const char *lead, const char *typed,
                        GPtrArray *names); /* LEAD "TYPED"; did you mean ... */
gboolean ks_prefix_location(GError **error, KsLocation location, const char *key);

/* Adds a line to `warnings`, unless it is there already or there are too many to read. */
void ks_warn_at(GPtrArray *warnings, KsLocation location, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
