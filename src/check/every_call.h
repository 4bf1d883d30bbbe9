/* verify: every. Holds the whole output of each call to the bits of one that was checked. */
#pragma once

#include "check/outputs.h"

typedef struct {
    KsActiveCase *active;
    struct {
        void *buffer;
        uint64_t digest;
        double allowed_difference;
    } checked[KS_MAX_OPERANDS];
    int64_t calls;
    int64_t corrupt_calls, varied_calls; /* that differed: beyond the tolerance, and within it */
    gboolean varied_widely;              /* in more than a stray element */
    ks_message first_variation;
} KsEveryCall;

/* Keeps the outputs of set 0, which have just met their references. */
ks_status ks_every_call_begin(KsEveryCall *every, KsActiveCase *active, const KsAccuracy *accuracy);

/* After a sample: KS_WRONG if a call is beyond the tolerance. Leaves the outputs poisoned. */
ks_status ks_every_call_inspect(void *every_call, int64_t calls);

/* Differences within the tolerance come from a kernel that adds in no fixed order if it says so
 * or they are common, and else from the device. The first says whether more calls are needed to
 * tell, and the second gives the verdict. */
gboolean ks_every_call_is_undecided(const KsEveryCall *every);
ks_status ks_every_call_conclude(KsEveryCall *every);
