/* Results as tables for people, on stdout. */
#pragma once

#include "model/records.h"
#include "view/layout.h"

/* Whoever fixes the count at a few samples has asked for no interval, and so missed none. */
gboolean ks_is_unconverged(const KsResult *result);
double ks_spread(const KsResult *result); /* the far end of its interval, over its time */
void ks_layout_add_spread(KsLayout *layout, const KsResult *result); /* blank for NULL */

void ks_listing_print(const GPtrArray *results);

typedef struct {
    int64_t ok, skipped, failed, unconverged;
} KsTally;

void ks_tally_add(KsTally *tally, const KsResult *result);
KsTally ks_tally_of(const GPtrArray *results);

/* "23 ok, 1 skipped, 0 failed" */
void ks_tally_print(const KsTally *tally);
