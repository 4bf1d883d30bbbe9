/* verify: every. Holds the whole output of each call to the bits of one that was checked. */
#pragma once

#include "measure/values.h"

typedef struct KsEvery {
    KsTrial *trial;
    struct {
        void *buffer;
        uint64_t digest;
        double allowed_difference;
    } checked[KS_MAX_OPERANDS];
    int64_t calls;
    int64_t corrupt_calls, varied_calls; /* that differed: beyond the tolerance, and within it */
    gboolean varied_widely;              /* in more than a stray element */
    ks_message first_variation;
} KsEvery;

/* Keeps the outputs of set 0, which have just met their references. */
ks_status ks_every_begin(KsEvery *every, KsTrial *trial, const KsAccuracy *accuracy);

/* After a sample: KS_WRONG if a call is beyond the tolerance. Leaves the outputs poisoned. */
ks_status ks_every_inspect(KsEvery *every, int64_t calls);

/* Differences within the tolerance come from a kernel that adds in no fixed order if they are
 * common, and from the device if they are rare. The first says whether more calls are needed to
 * tell, and the second gives the verdict. */
gboolean ks_every_is_in_doubt(const KsEvery *every);
ks_status ks_every_conclude(KsEvery *every);
