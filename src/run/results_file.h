/* Opens a results file for writing, as `run` and `recover` both do. */
#pragma once

#include "registry/registry.h"
#include "store/store.h"

/* Prints the store's warnings. The table gets a column for every parameter of every op, so that a
 * script always finds its own. */
KsStore *ks_open_results(const char *path, KsStoreMode mode, const KsRegistry *registry,
                         GError **error);
