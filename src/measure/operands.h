/* The buffers of one case, and one call on them with all that `residency` adds to it.
 *
 * Some operands have a copy for each call of a sample. A call's buffers are a set; sets are
 * numbered from the sample's end, so the last call, or a lone one, always has set 0. */
#pragma once

#include "measure/active_case.h"

/* Where the backend has `digest`, one of these lies before and after each operand, poisoned. */
extern const ks_operand ks_guard;

typedef struct KsOperands KsOperands;

/* Sets active->operands, and the task's scratch memory. Takes no memory yet. Each repeat of a case
 * gets seeds of its own. */
void ks_operands_init(KsActiveCase *active);
void ks_operands_clear(KsActiveCase *active);

/* The most calls that a sample can have, given that some need buffers of their own. */
int64_t ks_operands_call_limit(const KsOperands *operands);

/* If this many sets, used in turn, keep the cache cold with no eviction; else 0. A sample must then
 * have a multiple of that many calls. */
int64_t ks_operands_rotation(const KsOperands *operands);

/* How many sets of such a sample have outputs of their own. */
int64_t ks_operands_output_sets(const KsOperands *operands, int64_t calls);

/* Allocates and fills what a sample of `calls` calls needs, without waiting for the device. */
ks_status ks_operands_reserve(KsOperands *operands, int64_t calls);

/* Set 0, as the kernel gets it. */
void *const *ks_operands_given(const KsOperands *operands);

typedef enum {
    KS_CONSUMED = 1,
    KS_ACTIVATIONS = 2,
    KS_WEIGHTS = 4,
    KS_OUTPUTS = 8,
} KsKinds;

/* Fills the inputs and poisons the outputs of these kinds, for a sample of `calls` calls. */
ks_status ks_operands_reset(KsOperands *operands, int64_t calls, unsigned kinds);
ks_status ks_operands_reset_one(KsOperands *operands, int64_t set, int index);

/* Writes an input into other device memory. */
ks_status ks_operands_fill(KsOperands *operands, int index, void *buffer);

/* While this is on, an output that a call allocates gets poison and guards too. An allocator hands
 * back the block that it has just been given, right answer and all. */
void ks_operands_poison_new_outputs(KsOperands *operands, gboolean on);

/* Queues `calls` calls. With `sync`, waits for the device after each. */
ks_status ks_operands_run(KsOperands *operands, int64_t calls, gboolean sync);

/* An operand in device memory, as the kernel's caller would find it after the calls. Those of set 0
 * lie between their guards. */
ks_status ks_operands_fetch(KsOperands *operands, int64_t set, int index, const void **buffer);
ks_status ks_operands_digest(KsOperands *operands, int64_t set, int index, uint64_t *digest);

/* All those of set 0, in host memory once the device is idle. KS_OOM if copies do not fit there. */
ks_status ks_operands_fetch_to_host(KsOperands *operands, const void **buffers);
