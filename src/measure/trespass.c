#include "measure/trespass.h"

#include "measure/operands.h"

ks_status ks_seal_inputs(KsTrial *trial, KsSeal *seal)
{
    *seal = (KsSeal){0};
    for (int index = 0; trial->bench->backend->digest && index < trial->problem.input_count;
         index++)
        if (!trial->problem.operands[index].consumed)
            KS_TRY(ks_operands_digest(trial->operands, 0, index, &seal->digests[index]));
    return KS_OK;
}

static ks_status name_change(KsTrial *trial, int index)
{
    const KsBench *bench = trial->bench;
    const ks_operand *input = &trial->problem.operands[index];
    ks_message *why = &trial->task.why;
    const void *changed = NULL;
    void *intact = trial->task.scratch(&trial->task, ks_operand_bytes(input));
    if (!intact)
        return ks_fail(why, KS_WRONG, "the kernel changed input %d, which it may only read", index);
    ks_difference difference = {0};
    KS_TRY(ks_operands_fetch(trial->operands, 0, index, &changed));
    KS_TRY(bench->backend->fill(bench->device, input, intact, why));
    KS_TRY(bench->backend->compare(bench->device, input, changed, intact, &difference, why));
    return ks_fail(why, KS_WRONG,
                   "the kernel changed input %d, which it may only read: %" G_GINT64_FORMAT
                   " of its elements, from element %" G_GINT64_FORMAT " on",
                   index, difference.count, difference.first);
}

ks_status ks_seal_check(KsTrial *trial, const KsSeal *seal)
{
    KsSeal now;
    KS_TRY(ks_seal_inputs(trial, &now));
    for (int index = 0; index < trial->problem.input_count; index++)
        if (now.digests[index] != seal->digests[index])
            return name_change(trial, index);
    return KS_OK;
}

static ks_status check_guard(KsTrial *trial, int index, const char *guard, const char *side)
{
    const KsBench *bench = trial->bench;
    int64_t intact = 0;
    KS_TRY(bench->backend->scan(bench->device, &ks_guard, guard, &intact, &trial->task.why));
    if (intact == ks_guard.count)
        return KS_OK;
    return ks_fail(&trial->task.why, KS_WRONG,
                   "the kernel wrote %s operand %d, %s: %d of the %d bytes there changed", side,
                   index, index < trial->problem.input_count ? "an input" : "an output",
                   (int)(ks_guard.count - intact), (int)ks_guard.count);
}

ks_status ks_guards_check(KsTrial *trial)
{
    for (int index = 0; trial->bench->backend->digest && index < trial->problem.work.operand_count;
         index++) {
        const void *buffer = NULL;
        KS_TRY(ks_operands_fetch(trial->operands, 0, index, &buffer));
        const char *start = buffer,
                   *end = start + ks_operand_bytes(&trial->problem.operands[index]);
        KS_TRY(check_guard(trial, index, start - ks_guard.count, "before the start of"));
        KS_TRY(check_guard(trial, index, end, "after the end of"));
    }
    return KS_OK;
}
