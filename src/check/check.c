#include "check/check.h"

#include "check/new_inputs.h"
#include "check/skipped_work.h"
#include "measure/operands.h"

#define FEWEST_MORE_SAMPLES 8 /* to tell a varying kernel from a faulty device */
#define PATIENCE_S 2.0

ks_status ks_check_begin(KsCheck *check, KsSampler *sampler, KsResult *result)
{
    *check = (KsCheck){sampler, result};
    return ks_agree(sampler->active, ks_digest_inputs(sampler->active, &check->inputs));
}

/* Where calls have buffers of their own, a kernel might go on using those that it was planned on,
 * which stay in the cache. Set 0 is those, so the first call's outputs are held to its. */
static ks_status check_first_call(KsCheck *check, int64_t set, int index)
{
    KsActiveCase *active = check->sampler->active;
    const void *first = NULL, *last = NULL;
    ks_difference difference = {0};
    KS_TRY(ks_operands_fetch(active->operands, set, index, &first));
    KS_TRY(ks_operands_fetch(active->operands, 0, index, &last));
    KS_TRY(KS_CALL_BACKEND(active, compare, &active->problem.operands[index], first, last,
                           &difference));
    if (difference.largest <= 2 * check->accuracy.allowed_errors[index] ||
        (isfinite(difference.largest) && !active->problem.operands[index].reference))
        return KS_OK;
    return ks_fail(&active->task.why, KS_WRONG,
                   "a call on other buffers gave another answer, in %" G_GINT64_FORMAT
                   " elements%s from element %" G_GINT64_FORMAT
                   " on; the kernel must use the buffers that each call is given",
                   difference.count, ks_which_output(active, index), difference.first);
}

/* The cause is more telling than the wrong values that follow from it. */
static ks_status inspect(KsCheck *check, int64_t first_set)
{
    KsActiveCase *active = check->sampler->active;
    check->accuracy = (KsAccuracy){-1, -1};
    KS_TRY(ks_check_bounds(active));
    KS_TRY(ks_check_inputs_unchanged(active, &check->inputs));
    KS_TRY(ks_check_outputs(active, KS_TIMED_INPUTS, &check->accuracy));
    for (int i = active->problem.input_count; first_set && i < active->problem.work.operand_count;
         i++)
        KS_TRY(check_first_call(check, first_set, i));
    return KS_OK;
}

static ks_status record_errors(KsCheck *check, ks_status status, const KsAccuracy *accuracy)
{
    double figures[] = {accuracy->rel_error, accuracy->tolerance};
    status = ks_agree_on(check->sampler->active, status, figures, 2);
    check->result->rel_error = figures[0] < 0 ? NAN : figures[0];
    check->result->tolerance = figures[1] < 0 ? NAN : figures[1];
    return status;
}

static ks_status poison_outputs(KsActiveCase *active, int64_t first_set)
{
    KS_TRY(ks_operands_reserve(active->operands, first_set + 1));
    for (int i = active->problem.input_count; first_set && i < active->problem.work.operand_count;
         i++)
        KS_TRY(ks_operands_reset_one(active->operands, first_set, i));
    return ks_operands_reset(active->operands, 1, KS_OUTPUTS);
}

/* Poisons the outputs, and takes one more sample by the path that is timed. */
static ks_status check_a_sample(KsCheck *check)
{
    KsSampler *sampler = check->sampler;
    KsActiveCase *active = sampler->active;
    int64_t first_set = active->device->backend->compare
                            ? ks_operands_output_sets(active->operands, sampler->calls) - 1
                            : 0;
    KS_TRY(ks_agree(active, poison_outputs(active, first_set)));
    ks_operands_poison_new_outputs(active->operands, TRUE);
    KS_TRY(ks_sampler_take_untimed(sampler));
    ks_operands_poison_new_outputs(active->operands, FALSE);
    ks_status status = record_errors(check, inspect(check, first_set), &check->accuracy);
    double negated_share = -check->accuracy.checked_share;
    status = ks_agree_on(active, status, &negated_share, 1);
    check->result->checked_share = negated_share < 0 ? -negated_share : NAN;
    return status;
}

ks_status ks_check_every_call(KsCheck *check)
{
    KsActiveCase *active = check->sampler->active;
    if (!ks_checks_every_call(active))
        return KS_OK;
    KS_TRY(check_a_sample(check));
    KS_TRY(ks_agree(active, ks_every_call_begin(&check->every, active, &check->accuracy)));
    check->sampler->inspect = ks_every_call_inspect;
    check->sampler->inspector = &check->every;
    return ks_agree(active, ks_operands_reset(active->operands, check->sampler->calls, KS_OUTPUTS));
}

static ks_status sample_until_decided(KsCheck *check)
{
    KsSampler *sampler = check->sampler;
    double until_s = sampler->clock_s + PATIENCE_S;
    for (int more = 0; more < FEWEST_MORE_SAMPLES || sampler->clock_s < until_s; more++) {
        double undecided = ks_every_call_is_undecided(&check->every);
        KS_TRY(ks_agree_on(sampler->active, KS_OK, &undecided, 1));
        if (!undecided)
            break;
        KS_TRY(ks_sampler_take_untimed(sampler));
    }
    return ks_agree(sampler->active, ks_every_call_conclude(&check->every));
}

static ks_status end_every_call(KsCheck *check, ks_status status)
{
    if (status == KS_OK)
        status = sample_until_decided(check);
    double corrupt_calls = (double)check->every.corrupt_calls;
    status = ks_agree_on(check->sampler->active, status, &corrupt_calls, 1);
    check->result->checked_calls = check->every.calls;
    check->result->mismatches = (int64_t)corrupt_calls;
    check->sampler->inspect = NULL;
    return status;
}

static ks_status check_further_calls(KsCheck *check, uint64_t digest)
{
    if (!ks_change_seeds(check->sampler->active))
        return KS_OK;
    g_auto(KsSampler) sampler = ks_sampler_of_single_calls(check->sampler);
    KsAccuracy accuracy = {-1, -1};
    double new_s = 0;
    ks_status status = ks_check_new_inputs(&sampler, digest, &new_s, &accuracy);
    if (status != KS_OK)
        return record_errors(check, status, &accuracy);
    return ks_check_no_work_skipped(&sampler, check->result->time_s, new_s);
}

ks_status ks_check_end(KsCheck *check, ks_status timed)
{
    KsActiveCase *active = check->sampler->active;
    gboolean each_checked = check->sampler->inspect != NULL;
    KS_TRY(each_checked ? end_every_call(check, timed) : timed);
    if (active->problem.work.operand_count == 0) {
        check->result->checked_share = 1;
        return KS_OK;
    }
    uint64_t timed_digest = 0, digest = 0;
    KS_TRY(ks_agree(active, ks_digest_outputs(active, &timed_digest)));
    KS_TRY(check_a_sample(check));
    KS_TRY(ks_agree(active, ks_digest_outputs(active, &digest)));
    gboolean repeats = each_checked ? check->every.varied_calls == 0 : digest == timed_digest;
    if (digest && repeats && !active->task.sums_vary)
        check->result->digest = ks_intern_printf("%016" G_GINT64_MODIFIER "x", digest);
    return check_further_calls(check, digest);
}
