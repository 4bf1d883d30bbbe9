/* YAML, CSV and KEY=VALUE in, cases out. Every error is bad input, with location and cause. */
#pragma once

#include "model/records.h"
#include "registry/registry.h"

#define KS_DEFAULT_MAX_CASES 1000000

typedef struct KsSweep KsSweep;

/* Reads and checks all that does not depend on the machine. `path` may be NULL; `assignments`
 * are KEY=VALUE words and end with NULL. The registry must outlive the sweep. */
KsSweep *ks_sweep_read(const KsRegistry *registry, const char *path, const char *const *assignments,
                       int64_t max_cases, GError **error);
void ks_sweep_free(KsSweep *sweep);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KsSweep, ks_sweep_free)

/* Has the backend torch count as present, beside any native one. So it runs the entries that say
 * `gpu` or name no backend. */
void ks_sweep_take_torch(KsSweep *sweep);

/* The distinct cases (KsCase, owned by the array) in the order written. `present_backends` ends
 * with NULL, and stands in where an entry names neither backend nor implementation. */
GPtrArray *ks_sweep_expand(const KsSweep *sweep, const char *const *present_backends,
                           GError **error);

/* KsWorkloadRow, owned by the array: each problem of each row of the shapes files, run or not. The
 * parts of a line, which its ranges make, add up. Rows of one line and part are alternatives. */
GPtrArray *ks_sweep_workloads(const KsSweep *sweep);

typedef struct {
    char *text;          /* the file as read; empty if none */
    GPtrArray *hashes;   /* "SHA256  PATH" of each shapes file */
    GPtrArray *warnings; /* a line each; expanding adds some */
    KsGpuSearch gpu_search;
    const char *show_by, *show_baseline; /* of the file's `show`, as written; NULL where absent */
} KsSweepInfo;

const KsSweepInfo *ks_sweep_info(const KsSweep *sweep);

/* For /runs, and interned: a line of "OP SHORTHAND TARGET..." for each shorthand of the sweep's
 * ops. One that derives its value lists no targets. */
const char *ks_sweep_shorthands(const KsSweep *sweep);
