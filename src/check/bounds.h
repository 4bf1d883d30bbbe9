/* Finds writes where a kernel has no business: around the operands of set 0, and in its inputs. All
 * of this passes on a backend that has no `digest`. */
#pragma once

#include "measure/active_case.h"

typedef struct {
    uint64_t digests[KS_MAX_OPERANDS];
} KsInputDigests;

/* Notes the inputs as they are now; and holds them to that. Consumed ones are left out. */
ks_status ks_digest_inputs(KsActiveCase *active, KsInputDigests *inputs);
ks_status ks_check_inputs_unchanged(KsActiveCase *active, const KsInputDigests *inputs);

ks_status ks_check_bounds(KsActiveCase *active);
