/* Holds an output of set 0 to its f64 reference, on the host. */
#pragma once

#include "measure/active_case.h"

typedef struct {
    KsActiveCase *active;
    int index; /* among the operands */
    const ks_operand *operand;
    const void *buffer; /* in device memory */
    double scale;       /* what its tolerance is a share of */
} KsOutput;

/* With the output's limits, and nothing compared. */
ks_comparison ks_comparison_for(const KsOutput *output);

ks_status ks_read_element(const KsOutput *output, int64_t index, double *got, double *expected);

/* Compares as many elements as `budget` multiply-adds pay for. Raises the scale to their RMS. */
ks_status ks_compare_sample(KsOutput *output, double budget, ks_comparison *comparison);

/* Compares them in order, and gives up once it is plain that all would take over `limit_s`. */
ks_status ks_compare_in_order(KsOutput *output, double limit_s, ks_comparison *comparison);

/* Finds the `count` elements that a scan has counted. */
ks_status ks_locate_unwritten(const KsOutput *output, int64_t count, ks_comparison *comparison);
