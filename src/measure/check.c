#include "measure/check.h"

#include "measure/operands.h"
#include "measure/shortcut.h"

#define FEWEST_MORE_SAMPLES 8 /* to tell a varying kernel from a faulty device */
#define PATIENCE_S 2.0

ks_status ks_check_begin(KsCheck *check, KsSampler *sampler, KsResult *result)
{
    *check = (KsCheck){sampler, result};
    return ks_trial_agree(sampler->trial, ks_seal_inputs(sampler->trial, &check->seal), NULL, 0);
}

/* The cause is more telling than the wrong values that follow from it. */
static ks_status inspect(KsCheck *check)
{
    KsTrial *trial = check->sampler->trial;
    check->accuracy = (KsAccuracy){-1, -1};
    KS_TRY(ks_guards_check(trial));
    KS_TRY(ks_seal_check(trial, &check->seal));
    return ks_values_check(trial, &check->accuracy);
}

/* Poisons the outputs, and takes one more sample by the path that is timed. */
static ks_status check_a_sample(KsCheck *check)
{
    KsSampler *sampler = check->sampler;
    KsTrial *trial = sampler->trial;
    KS_TRY(ks_trial_agree(trial, ks_operands_reset(trial->operands, 1, KS_OUTPUTS), NULL, 0));
    ks_operands_poison_new_outputs(trial->operands, TRUE);
    KS_TRY(ks_sampler_take_untimed(sampler));
    ks_operands_poison_new_outputs(trial->operands, FALSE);
    ks_status status = inspect(check);
    double figures[] = {check->accuracy.rel_error, check->accuracy.tolerance};
    status = ks_trial_agree(trial, status, figures, 2);
    check->result->rel_error = figures[0] < 0 ? NAN : figures[0];
    check->result->tolerance = figures[1] < 0 ? NAN : figures[1];
    return status;
}

ks_status ks_check_watch(KsCheck *check)
{
    KsTrial *trial = check->sampler->trial;
    if (!ks_trial_checks_every_call(trial))
        return KS_OK;
    KS_TRY(check_a_sample(check));
    KS_TRY(ks_trial_agree(trial, ks_every_begin(&check->every, trial, &check->accuracy), NULL, 0));
    check->sampler->every = &check->every;
    return ks_trial_agree(
        trial, ks_operands_reset(trial->operands, check->sampler->calls, KS_OUTPUTS), NULL, 0);
}

static ks_status settle_doubt(KsCheck *check)
{
    KsSampler *sampler = check->sampler;
    double until_s = sampler->clock_s + PATIENCE_S;
    for (int more = 0; more < FEWEST_MORE_SAMPLES || sampler->clock_s < until_s; more++) {
        double in_doubt = ks_every_is_in_doubt(&check->every);
        KS_TRY(ks_trial_agree(sampler->trial, KS_OK, &in_doubt, 1));
        if (!in_doubt)
            break;
        KS_TRY(ks_sampler_take_untimed(sampler));
    }
    return ks_trial_agree(sampler->trial, ks_every_conclude(&check->every), NULL, 0);
}

static ks_status stop_watching(KsCheck *check, ks_status status)
{
    if (status == KS_OK)
        status = settle_doubt(check);
    double corrupt_calls = (double)check->every.corrupt_calls;
    status = ks_trial_agree(check->sampler->trial, status, &corrupt_calls, 1);
    check->result->checked_calls = check->every.calls;
    check->result->mismatches = (int64_t)corrupt_calls;
    check->sampler->every = NULL;
    return status;
}

static ks_status digest_outputs(KsTrial *trial, uint64_t *all)
{
    const KsProblem *problem = &trial->problem;
    *all = 0;
    for (int index = problem->input_count;
         trial->bench->backend->digest && index < problem->work.operand_count; index++) {
        uint64_t digest = 0;
        KS_TRY(ks_operands_digest(trial->operands, 0, index, &digest));
        *all = index == problem->input_count ? digest : ks_digest_term(*all, index) + digest;
    }
    return KS_OK;
}

ks_status ks_check_end(KsCheck *check, ks_status timed)
{
    KsTrial *trial = check->sampler->trial;
    gboolean watched = check->sampler->every != NULL;
    KS_TRY(watched ? stop_watching(check, timed) : timed);
    if (trial->problem.work.operand_count == 0)
        return KS_OK;
    uint64_t timed_digest = 0, digest = 0;
    KS_TRY(ks_trial_agree(trial, digest_outputs(trial, &timed_digest), NULL, 0));
    KS_TRY(check_a_sample(check));
    KS_TRY(ks_trial_agree(trial, digest_outputs(trial, &digest), NULL, 0));
    gboolean repeats = watched ? check->every.varied_calls == 0 : digest == timed_digest;
    if (trial->bench->backend->digest && repeats)
        check->result->digest = ks_intern_printf("%016" G_GINT64_MODIFIER "x", digest);
    return ks_shortcut_check(check->sampler, check->result->time_s, &check->accuracy);
}
