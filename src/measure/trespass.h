/* Finds writes where a kernel has no business: around the operands of set 0, and in its inputs. All
 * of this passes on a backend that has no `digest`. */
#pragma once

#include "measure/trial.h"

typedef struct {
    uint64_t digests[KS_MAX_OPERANDS];
} KsSeal;

/* Notes the inputs as they are now; and holds them to that. Consumed ones are left out. */
ks_status ks_seal_inputs(KsTrial *trial, KsSeal *seal);
ks_status ks_seal_check(KsTrial *trial, const KsSeal *seal);

ks_status ks_guards_check(KsTrial *trial);
