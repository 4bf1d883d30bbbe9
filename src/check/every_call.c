#include "check/every_call.h"

#include "measure/operands.h"

#define FEWEST_VARIATIONS 3
#define COMMON 0.25 /* of the calls */
#define COMMON_IF_WIDE 0.01
#define ENOUGH_CALLS 400 /* to see FEWEST_VARIATIONS that are COMMON_IF_WIDE */
#define SMALL_OUTPUT 64  /* elements; one of so few is no stray */

ks_status ks_every_call_begin(KsEveryCall *every, KsActiveCase *active, const KsAccuracy *accuracy)
{
    const KsProblem *problem = &active->problem;
    every->active = active;
    for (int index = problem->input_count; index < problem->work.operand_count; index++) {
        int64_t bytes = ks_operand_bytes(&problem->operands[index]);
        const void *output = NULL;
        void *copy = every->checked[index].buffer = active->task.scratch(&active->task, bytes);
        if (!copy)
            return KS_OOM;
        every->checked[index].allowed_difference = 2 * accuracy->allowed_errors[index];
        KS_TRY(ks_operands_fetch(active->operands, 0, index, &output));
        KS_TRY(KS_CALL_BACKEND(active, copy, copy, output, bytes));
        KS_TRY(ks_operands_digest(active->operands, 0, index, &every->checked[index].digest));
    }
    return KS_OK;
}

static ks_status describe(const KsEveryCall *every, int index, const void *output,
                          const ks_difference *difference, ks_message *text)
{
    KsActiveCase *active = every->active;
    const void *buffers[] = {output, every->checked[index].buffer};
    double values[2] = {0};
    for (int i = 0; i < 2; i++)
        KS_TRY(KS_CALL_BACKEND(active, gather, &active->problem.operands[index], buffers[i],
                               &difference->first, 1, &values[i]));
    int digits = active->problem.operands[index].dtype == KS_F64 ? 17 : 9;
    return ks_fail(
        text, KS_OK,
        "call %" G_GINT64_FORMAT ": element %" G_GINT64_FORMAT "%s is %.*g, and the checked "
        "call gave %.*g (%" G_GINT64_FORMAT " differ%s)",
        every->calls, difference->first, ks_which_output(active, index), digits, values[0], digits,
        values[1], difference->count, difference->count == 1 ? "s" : "");
}

static ks_status inspect_output(KsEveryCall *every, int64_t set, int index, gboolean *varied)
{
    KsActiveCase *active = every->active;
    const ks_operand *operand = &active->problem.operands[index];
    uint64_t digest = 0;
    KS_TRY(ks_operands_digest(active->operands, set, index, &digest));
    if (digest == every->checked[index].digest)
        return KS_OK;
    const void *output = NULL;
    ks_difference difference = {0};
    KS_TRY(ks_operands_fetch(active->operands, set, index, &output));
    KS_TRY(KS_CALL_BACKEND(active, compare, operand, output, every->checked[index].buffer,
                           &difference));
    if (!(difference.largest <= every->checked[index].allowed_difference)) {
        every->corrupt_calls++;
        KS_TRY(describe(every, index, output, &difference, &active->task.why));
        return KS_WRONG;
    }
    *varied = TRUE;
    every->varied_widely |= difference.count > 1 || operand->count <= SMALL_OUTPUT;
    if (*every->first_variation.text)
        return KS_OK;
    return describe(every, index, output, &difference, &every->first_variation);
}

/* Where the outputs are not the harness's to compare, a sample is one call, and the op checks it.
 */
static ks_status check_in_full(KsEveryCall *every)
{
    every->calls++;
    ks_status status = ks_check_outputs(every->active, KS_TIMED_INPUTS, &(KsAccuracy){0});
    every->corrupt_calls += status == KS_WRONG;
    return status;
}

ks_status ks_every_call_inspect(void *every_call, int64_t calls)
{
    KsEveryCall *every = every_call;
    const KsProblem *problem = &every->active->problem;
    if (problem->op->keeps_outputs)
        return check_in_full(every);
    for (int64_t set = calls - 1; set >= 0; set--) {
        gboolean varied = FALSE;
        every->calls++;
        for (int index = problem->input_count; index < problem->work.operand_count; index++)
            KS_TRY(inspect_output(every, set, index, &varied));
        every->varied_calls += varied;
    }
    return ks_operands_reset(every->active->operands, calls, KS_OUTPUTS);
}

static gboolean is_by_nature(const KsEveryCall *every)
{
    double common = (every->varied_widely ? COMMON_IF_WIDE : COMMON) * every->calls;
    return every->active->task.sums_vary || every->varied_calls >= fmax(FEWEST_VARIATIONS, common);
}

gboolean ks_every_call_is_undecided(const KsEveryCall *every)
{
    return every->varied_calls > 0 && !is_by_nature(every) && every->calls < ENOUGH_CALLS;
}

ks_status ks_every_call_conclude(KsEveryCall *every)
{
    ks_task *task = &every->active->task;
    if (every->varied_calls == 0)
        return KS_OK;
    if (is_by_nature(every)) {
        if (!*task->remark.text)
            ks_fail(&task->remark, KS_OK,
                    "the kernel's sums vary from call to call, so calls are held to the tolerance "
                    "and not to the bit");
        return KS_OK;
    }
    every->corrupt_calls = every->varied_calls;
    return ks_fail(&task->why, KS_WRONG,
                   "%s; all but %" G_GINT64_FORMAT " of %" G_GINT64_FORMAT
                   " calls agree to the bit",
                   every->first_variation.text, every->varied_calls, every->calls);
}
