/* The allocations of one case. Linux promises memory that it does not have and kills whoever then
 * touches it, so host memory is counted against the device's limit before it is asked for. */
#pragma once

#include "measure/active_case.h"

typedef struct {
    KsActiveCase *active;
    GArray *blocks;
    int64_t guard_bytes; /* on either side of every buffer */
    int64_t device_blocks;
} KsMemory;

void ks_memory_init(KsMemory *memory, KsActiveCase *active);
void ks_memory_clear(KsMemory *memory); /* frees all that was taken */

/* KS_OOM unless the host has room for this much more. */
ks_status ks_memory_check(KsMemory *memory, double host_bytes);

ks_status ks_memory_take(KsMemory *memory, ks_memory kind, int64_t bytes, void **buffer);

/* Frees `*buffer`, which must have been taken, and takes one like it. */
ks_status ks_memory_retake(KsMemory *memory, void **buffer);
