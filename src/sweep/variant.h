/* Which implementations run a grid on this machine, and the keys that only some of them have. */
#pragma once

#include "sweep/grid.h"

typedef struct {
    const KsRegistry *registry;
    const char *const *present_backends;
    GHashTable *options; /* by KsImplEntry: what is known of those asked for so far */
    GPtrArray *warnings;
} KsPlatform;

/* An implementation's options; NULL where its module is not built or cannot be loaded. */
const ks_param *ks_platform_options(const KsPlatform *platform, const KsImplEntry *impl);

typedef struct {
    const KsImplEntry *impl;
    GPtrArray *axes; /* of KsAxis: threads, and options with their syntax, sorted by name */
} KsVariant;

/* An array of KsVariant. Empty, with a warning, where a default or the command line has ruled
 * out all that the entry names. */
GArray *ks_variants_new(const KsGrid *grid, const KsPlatform *platform, GError **error);

/* Where the grid wants accelerators to be looked for. */
KsGpuSearch ks_grid_gpu_search(const KsGrid *grid, const KsRegistry *registry);
