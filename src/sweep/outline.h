/* The top level of a sweep file: sections, a bare list of entries, or a single entry. */
#pragma once

#include "sweep/node.h"

typedef struct {
    const KsNode *entries;       /* a list of them, or one */
    const KsNode *defaults;      /* NULL where absent, as are the next two */
    const KsNode *by, *baseline; /* the texts under `show` */
} KsOutline;

gboolean ks_outline_read(KsOutline *outline, GPtrArray *pool, const KsNode *root, GError **error);
