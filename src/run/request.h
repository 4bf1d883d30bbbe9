/* What the user asks of a launch, beside its sweep. */
#pragma once

#include "registry/registry.h"

typedef struct {
    KsRegistry *registry;
    KsSeek seek;
    char **expect; /* ends with NULL, or is NULL */
    char *output, *label, *by, *baseline;
    gboolean resume, retry_failed, force, share, shuffle, strict, quiet, verbose;
    ks_value replicate, cpu_unit, silence_s, duration_s;
} KsRequest;
