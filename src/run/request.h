/* What the user asks of a launch, beside its sweep. */
#pragma once

#include "registry/registry.h"

typedef struct {
    KsRegistry *registry;
    KsGpuSearch gpu_search;
    char **expect, **only; /* each ends with NULL, or is NULL */
    char **words;          /* the sweep's file and assignments */
    char *output, *label, *by, *baseline;
    gboolean resume, retry_failed, force, share, shuffle, strict, quiet, verbose;
    ks_value replicate, cpu_unit, silence_s, duration_s, max_cases;
} KsRequest;

static inline gboolean ks_is_assignment(const char *word)
{
    return word[strcspn(word, "=/")] == '=';
}
