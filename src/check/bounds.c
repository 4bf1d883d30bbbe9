#include "check/bounds.h"

#include "measure/operands.h"

ks_status ks_digest_inputs(KsActiveCase *active, KsInputDigests *inputs)
{
    *inputs = (KsInputDigests){0};
    for (int index = 0; active->device->backend->digest && index < active->problem.input_count;
         index++)
        if (!active->problem.operands[index].consumed)
            KS_TRY(ks_operands_digest(active->operands, 0, index, &inputs->digests[index]));
    return KS_OK;
}

static ks_status describe_change(KsActiveCase *active, int index)
{
    const ks_operand *input = &active->problem.operands[index];
    ks_message *why = &active->task.why;
    const void *changed = NULL;
    void *intact = active->task.scratch(&active->task, ks_operand_bytes(input));
    if (!intact)
        return ks_fail(why, KS_WRONG, "the kernel changed input %d, which it may only read", index);
    ks_difference difference = {0};
    KS_TRY(ks_operands_fetch(active->operands, 0, index, &changed));
    KS_TRY(ks_operands_fill(active->operands, index, intact));
    KS_TRY(KS_CALL_BACKEND(active, compare, input, changed, intact, &difference));
    return ks_fail(why, KS_WRONG,
                   "the kernel changed input %d, which it may only read: %" G_GINT64_FORMAT
                   " of its elements, from element %" G_GINT64_FORMAT " on",
                   index, difference.count, difference.first);
}

ks_status ks_check_inputs_unchanged(KsActiveCase *active, const KsInputDigests *inputs)
{
    KsInputDigests now;
    KS_TRY(ks_digest_inputs(active, &now));
    for (int index = 0; index < active->problem.input_count; index++)
        if (now.digests[index] != inputs->digests[index])
            return describe_change(active, index);
    return KS_OK;
}

static ks_status check_guard(KsActiveCase *active, int index, const char *guard, const char *side)
{
    int64_t intact = 0;
    KS_TRY(KS_CALL_BACKEND(active, scan, &ks_guard, guard, &intact));
    if (intact == ks_guard.count)
        return KS_OK;
    return ks_fail(&active->task.why, KS_WRONG,
                   "the kernel wrote %s operand %d, %s: %d of the %d bytes there changed", side,
                   index, index < active->problem.input_count ? "an input" : "an output",
                   (int)(ks_guard.count - intact), (int)ks_guard.count);
}

ks_status ks_check_bounds(KsActiveCase *active)
{
    for (int index = 0;
         active->device->backend->digest && index < active->problem.work.operand_count; index++) {
        const void *buffer = NULL;
        KS_TRY(ks_operands_fetch(active->operands, 0, index, &buffer));
        const char *start = buffer,
                   *end = start + ks_operand_bytes(&active->problem.operands[index]);
        KS_TRY(check_guard(active, index, start - ks_guard.count, "before the start of"));
        KS_TRY(check_guard(active, index, end, "after the end of"));
    }
    return KS_OK;
}
