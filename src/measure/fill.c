#include "measure/fill.h"

#define PIECE (1 << 17) /* scalars */

ks_status ks_fill(KsMemory *memory, const ks_operand *input, void *buffer, void **staging)
{
    KsActiveCase *active = memory->active;
    const KsOpenDevice *device = active->device;
    ks_message *why = &active->task.why;
    if (!input->generate)
        return KS_CALL_BACKEND(active, fill, input, buffer);
    if (!device->backend->digest)
        return ks_fail(why, KS_UNSUPPORTED,
                       "backend %s has no digest, which an op's own inputs need",
                       device->backend->name);
    if (device->is_host) /* so that its threads, and not this one, place the pages */
        KS_TRY(KS_CALL_BACKEND(active, poison, input, buffer));
    if (!*staging)
        KS_TRY(ks_memory_take(memory, KS_HOST_MEMORY, PIECE * sizeof(double), staging));
    g_autofree double *values = g_new0(double, PIECE);
    int64_t scalar_bytes = ks_dtype_bytes(input->dtype);
    for (int64_t first = 0; first < input->count; first += PIECE) {
        int64_t count = MIN(PIECE, input->count - first);
        input->generate(active->task.problem, input, first, count, values);
        for (int64_t i = 0; i < count; i++) {
            ks_store(input->dtype, *staging, i, values[i]);
            if (ks_load(input->dtype, *staging, i) != values[i])
                return ks_fail(why, KS_ERROR,
                               "the op generated %.17g, which %s cannot hold; see ks_truncate()",
                               values[i], ks_dtype_name(input->dtype));
        }
        KS_TRY(KS_CALL_BACKEND(active, copy, (char *)buffer + first * scalar_bytes, *staging,
                               count * scalar_bytes));
        KS_TRY(ks_sync_device(active));
    }
    return KS_OK;
}
