/* The buffers of one case, and one call on them with all that `residency` adds to it. */
#pragma once

#include "measure/trial.h"

typedef struct KsOperands KsOperands;

/* Sets trial->operands, and the task's scratch memory. Takes no memory yet. */
void ks_operands_init(KsTrial *trial);
void ks_operands_clear(KsTrial *trial);

/* The most calls that a sample can have, given that some need buffers of their own. */
int64_t ks_operands_call_limit(const KsOperands *operands);

/* Allocates and fills what a sample of `calls` calls needs. */
ks_status ks_operands_reserve(KsOperands *operands, int64_t calls);

/* The buffers of the first call. */
void *const *ks_operands_first(const KsOperands *operands);

/* Restores the inputs of the first `calls` calls: all, or those that a call consumes. */
ks_status ks_operands_refill(KsOperands *operands, int64_t calls, gboolean all);

/* Queues `calls` calls. With `sync`, waits for the device after each. */
ks_status ks_operands_run(KsOperands *operands, int64_t calls, gboolean sync);

/* Poisons the output that the last of `calls` calls will write; and, after them, gives that
 * output in device memory, from wherever the caller of the kernel would have read it. */
ks_status ks_operands_poison(KsOperands *operands, int64_t calls);
ks_status ks_operands_output(KsOperands *operands, int64_t calls, const void **buffer);
