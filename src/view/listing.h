/* Results as tables for people, on stdout. */
#pragma once

#include "model/records.h"

void ks_listing_print(const GPtrArray *results);

typedef struct {
    int64_t ok, skipped, failed, unconverged;
} KsTally;

void ks_tally_add(KsTally *tally, const KsResult *result);
KsTally ks_tally_of(const GPtrArray *results);

/* "23 ok, 1 skipped, 0 failed" */
void ks_tally_print(const KsTally *tally);
