/* Finds this machine's accelerators, through a child: a bad driver can crash or hang the asker. */
#pragma once

#include "model/records.h"
#include "registry/registry.h"

/* Adds a new KsDevice to `devices` for each one found. Returns why there is none, or why one was
 * left out; else an empty text. CPUs are not its to find. Gives up when `go_on`, which it calls
 * several times a second unless it is NULL, returns FALSE. */
const char *ks_probe(const KsRegistry *registry, const KsBackendEntry *backend, GPtrArray *devices,
                     gboolean (*go_on)(void *data), void *data);

#define KS_NOT_SOUGHT "not looked for; backend=" KS_TORCH_BACKEND " asks for it"

/* The same for every backend, into an empty array; returns the texts by backend. */
GHashTable *ks_probe_all(const KsRegistry *registry, KsGpuSearch gpu_search, GPtrArray *devices,
                         gboolean (*go_on)(void *data), void *data);
