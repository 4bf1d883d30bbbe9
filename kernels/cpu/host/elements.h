/* How each type is stored. `first` counts scalars from the start of `buffer`. */
#pragma once

#include <ksweep/plugin.h>

/* The type must hold each value exactly. */
void ks_store_elements(ks_dtype dtype, void *buffer, int64_t first, int64_t count,
                       const double *values);

double ks_load_element(ks_dtype dtype, const void *buffer, int64_t index);

/* Those that are poison, NaN or infinite. */
int64_t ks_count_bad_elements(ks_dtype dtype, const void *buffer, int64_t first, int64_t count);

void ks_compare_elements(ks_dtype dtype, const void *buffer, const void *other, int64_t count,
                         ks_difference *difference);

/* These bytes' part of the buffer's digest. `first` is a multiple of 8. */
uint64_t ks_digest_bytes(const void *buffer, int64_t first, int64_t count);
