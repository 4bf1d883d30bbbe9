/* The rows under an entry's `shapes`, whether they are written inline or lie in files. */
#pragma once

#include "shapes/file.h"

/* The shapes files of one sweep. Each is read once. */
typedef struct {
    GHashTable *texts, *parsed;
    GPtrArray *hashes;
} KsShapeFiles;

void ks_shape_files_init(KsShapeFiles *files);
void ks_shape_files_clear(KsShapeFiles *files);

/* One row written inline, or else a file's. */
typedef struct {
    const KsNode *map;
    const KsShapesFile *file;
} KsShapeSource;

/* Appends KsShapeSource. A path starts from the file that names it, or else the working folder. */
gboolean ks_shapes_read(GArray *shapes, const KsNode *node, KsShapeFiles *files,
                        const KsShapesContext *context, GError **error);
