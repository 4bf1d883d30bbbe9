#include "check/outputs.h"

#include "check/checker.h"
#include "check/reference.h"
#include "measure/operands.h"

/* Multiply-adds for the sample of each output, without a checker and beside one. */
#define SAMPLE_BUDGET 1e6
#define SMALL_SAMPLE_BUDGET 1e5

#define AFFORDABLE_S 2.0 /* for the reference of a whole output */

/* "3 of 4096 elements are wrong, in row 7, columns 64 to 66" */
static char *describe_extent(const KsOutput *output, const ks_comparison *found, const char *fault)
{
    const ks_operand *operand = output->operand;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%" G_GINT64_FORMAT " of %" G_GINT64_FORMAT " %selements%s %s %s",
                    found->bad_count, found->checked,
                    found->checked < operand->count ? "checked " : "",
                    ks_which_output(output->active, output->index),
                    found->bad_count == 1 ? "is" : "are", fault);
    const char *separator = ", in ";
    gboolean has_own_plurals = output->active->problem.op->python != NULL;
    for (int axis = 0; axis < operand->axes && found->bad_count < operand->count; axis++) {
        if (operand->dims[axis] == 1)
            continue;
        gboolean is_range = found->last[axis] > found->first[axis];
        const char *name = operand->axis_names ? operand->axis_names[axis] : "element";
        if (operand->axis_names || operand->axes == 1)
            g_string_append_printf(text, "%s%s%s ", separator, name,
                                   is_range && !has_own_plurals ? "s" : "");
        else
            g_string_append_printf(text, "%saxis %d at ", separator, axis);
        g_string_append_printf(text, "%" G_GINT64_FORMAT, found->first[axis]);
        if (is_range)
            g_string_append_printf(text, " to %" G_GINT64_FORMAT, found->last[axis]);
        separator = ", ";
    }
    return g_string_free(text, FALSE);
}

static ks_status scan(const KsOutput *output)
{
    ks_comparison found = {.checked = output->operand->count};
    KS_TRY(
        KS_CALL_BACKEND(output->active, scan, output->operand, output->buffer, &found.bad_count));
    if (found.bad_count == 0)
        return KS_OK;
    if (found.bad_count < found.checked)
        KS_TRY(ks_locate_unwritten(output, found.bad_count, &found));
    g_autofree char *extent = describe_extent(output, &found, "unwritten, NaN or infinite");
    return ks_fail(&output->active->task.why, KS_WRONG, "%s", extent);
}

/* The reference has the last word, so a faulty checker cannot put the blame on the kernel. */
static ks_status report_wrong(const KsOutput *output, const ks_comparison *found)
{
    ks_message *why = &output->active->task.why;
    g_autofree char *extent = describe_extent(output, found, "wrong");
    if (!output->operand->reference && !output->active->problem.op->python)
        return ks_fail(why, KS_WRONG, "%s", extent);
    double got = 0, expected = found->worst_expected;
    KS_TRY(ks_read_element(output, found->worst_index, &got, &expected));
    if (output->operand->reference && ks_error(found, got, expected) <= found->allowed_error / 2)
        return ks_fail(why, KS_ERROR,
                       "the checker rejects element %" G_GINT64_FORMAT
                       "%s, which the reference accepts; the checker or the device is faulty",
                       found->worst_index, ks_which_output(output->active, output->index));
    return ks_fail(why, KS_WRONG, "%s; element %" G_GINT64_FORMAT " is %.9g, and should be %.9g",
                   extent, found->worst_index, got, expected);
}

static ks_status judge(const KsOutput *output, const ks_comparison *sampled,
                       const ks_comparison *whole, KsAccuracy *accuracy)
{
    double tolerance = output->operand->tolerance;
    double worst_error = fmax(sampled->worst_error, whole->worst_error);
    double rel_error = worst_error == 0 ? 0 : worst_error / output->scale;
    accuracy->allowed_errors[output->index] = tolerance * output->scale;
    gboolean is_right =
        whole->bad_count == 0 && sampled->worst_error <= accuracy->allowed_errors[output->index];
    if (!is_right || accuracy->rel_error <= 0 ||
        rel_error * accuracy->tolerance > accuracy->rel_error * tolerance) {
        accuracy->rel_error = rel_error;
        accuracy->tolerance = tolerance;
    }
    return is_right ? KS_OK : report_wrong(output, whole->bad_count ? whole : sampled);
}

/* What no checker has covered is left to the reference. */
static ks_status cover_the_rest(KsOutput *output, ks_status by_checker, ks_comparison *sampled,
                                ks_comparison *whole)
{
    KsActiveCase *active = output->active;
    int64_t count = output->operand->count;
    if (whole->bad_count > 0 || MAX(whole->checked, sampled->checked) >= count)
        return KS_OK;
    if (!output->operand->reference) {
        KS_TRY(by_checker);
        if (whole->checked > 0)
            return KS_OK;
        return ks_fail(&active->task.why, KS_ERROR, "the op's checker compared no element%s",
                       ks_which_output(active, output->index));
    }
    KS_TRY(sampled->checked ? KS_OK : ks_compare_sample(output, SAMPLE_BUDGET, sampled));
    gboolean at_any_cost = g_str_equal(active->spec->verify, "full");
    return ks_compare_in_order(output, at_any_cost ? INFINITY : AFFORDABLE_S, whole);
}

/* Scans an output, and finds its scale. On hard inputs a checker can do without the sample. */
static ks_status begin(KsOutput *output, KsInputs inputs, ks_comparison *sampled)
{
    KsActiveCase *active = output->active;
    KS_TRY(ks_operands_fetch(active->operands, 0, output->index, &output->buffer));
    KS_TRY(active->problem.op->python ? KS_OK : scan(output));
    gboolean has_checker = active->problem.op->check != NULL;
    if (!output->operand->reference || (inputs == KS_HARD_INPUTS && has_checker && output->scale))
        return KS_OK;
    gboolean is_small = has_checker || inputs == KS_NEW_INPUTS;
    return ks_compare_sample(output, is_small ? SMALL_SAMPLE_BUDGET : SAMPLE_BUDGET, sampled);
}

/* A call of many steps in a row, such as a chain of reads, ends in a few numbers. If the sample had
 * all of them, a checker would only take the same steps again, one by one. */
static gboolean needs_checker(const KsOutput *output, KsInputs inputs, const ks_comparison *sampled)
{
    const ks_operand *operand = output->operand;
    if (output->active->problem.work.steps && sampled->checked == operand->count)
        return FALSE;
    return isfinite(operand->tolerance) && (inputs != KS_NEW_INPUTS || !operand->reference);
}

ks_status ks_check_outputs(KsActiveCase *active, KsInputs inputs, KsAccuracy *accuracy)
{
    const KsProblem *problem = &active->problem;
    int first = problem->input_count, end = problem->work.operand_count;
    KsOutput outputs[KS_MAX_OPERANDS];
    ks_comparison sampled[KS_MAX_OPERANDS] = {0}, whole[KS_MAX_OPERANDS] = {0};
    *accuracy = (KsAccuracy){-1, problem->operands[first].tolerance};
    gboolean checks_whole = FALSE;
    for (int i = first; i < end; i++) {
        const ks_operand *operand = &problem->operands[i];
        outputs[i] = (KsOutput){active, i, operand, .scale = operand->expected_rms};
        KS_TRY(begin(&outputs[i], inputs, &sampled[i]));
        outputs[i].scale = operand->reference || outputs[i].scale ? outputs[i].scale : 1;
        whole[i] = ks_comparison_for(&outputs[i]);
        checks_whole |= needs_checker(&outputs[i], inputs, &sampled[i]);
    }
    ks_status by_checker = checks_whole ? ks_run_checker(active, whole) : KS_OK;
    KS_TRY(by_checker == KS_UNSUPPORTED || by_checker == KS_OOM ? KS_OK : by_checker);

    double checked = 0, total = 0;
    for (int i = first; i < end; i++) {
        if (problem->op->python)
            outputs[i].scale = problem->operands[i].expected_rms;
        KS_TRY(checks_whole ? cover_the_rest(&outputs[i], by_checker, &sampled[i], &whole[i])
                            : KS_OK);
        checked += MAX(sampled[i].checked, whole[i].checked);
        total += problem->operands[i].count;
    }
    accuracy->checked_share = total ? checked / total : 1;
    for (int i = first; i < end; i++)
        KS_TRY(judge(&outputs[i], &sampled[i], &whole[i], accuracy));
    return KS_OK;
}

ks_status ks_digest_outputs(KsActiveCase *active, uint64_t *all)
{
    const KsProblem *problem = &active->problem;
    *all = 0;
    if (problem->op->keeps_outputs)
        return KS_OK;
    for (int index = problem->input_count;
         active->device->backend->digest && index < problem->work.operand_count; index++) {
        uint64_t digest = 0;
        KS_TRY(ks_operands_digest(active->operands, 0, index, &digest));
        *all = index == problem->input_count ? digest : ks_digest_term(*all, index) + digest;
    }
    return KS_OK;
}
