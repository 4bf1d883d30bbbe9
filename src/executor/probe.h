/* Finds this machine's accelerators, through a child: a bad driver can crash or hang the asker. */
#pragma once

#include "model/records.h"
#include "registry/registry.h"

/* Adds a new KsDevice to `devices` for each one found. Returns why there is none, or why one was
 * left out; else an empty text. CPUs are not its to find. */
const char *ks_probe(const KsRegistry *registry, const KsBackendEntry *backend, GPtrArray *devices);

/* The same, but gives up when `go_on`, which it calls several times a second, returns FALSE. */
const char *ks_probe_while(const KsRegistry *registry, const KsBackendEntry *backend,
                           GPtrArray *devices, gboolean (*go_on)(void *data), void *data);
