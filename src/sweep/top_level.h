/* The top level of a sweep file: sections, a bare list of entries, or a single entry. */
#pragma once

#include "keys/node.h"

typedef struct {
    const KsNode *entries;       /* a list of them, or one */
    const KsNode *defaults;      /* NULL where absent, as are the next two */
    const KsNode *by, *baseline; /* the texts under `show` */
} KsTopLevel;

gboolean ks_top_level_read(KsTopLevel *top, GPtrArray *pool, const KsNode *root, GError **error);
