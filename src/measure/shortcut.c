#include "measure/shortcut.h"

#include "measure/operands.h"
#include "measure/trespass.h"

#define SEED_STEP 1000003 /* beyond the seeds of any op's operands and ranks */
#define SLOWER 1.25
#define HOST_SLACK_S 0.3e-6
#define DEVICE_SLACK_S 1e-6

/* A CPU learns the branches that one input takes, if they are few: a short sort is twice as fast on
 * an input that it has just seen. Sorting this many random numbers makes it forget them. */
#define SCRAMBLE_COUNT 8192
#define LONGEST_LEARNT_S 2e-3

/* A call after new inputs may be slow for honest reasons: filling them cools caches and lets thread
 * pools fall asleep. So each round sets it beside a call after the same inputs were written again,
 * which an honest kernel cannot tell from it. A witness is such a call that is clearly faster than
 * every call on new inputs. Whatever the noise, n of them come by chance once in 2^n cases. */
#define WITNESSES 20
#define WITNESSES_OF_SLOW_CALLS 10 /* past PATIENCE_S; noise does not set those clearly apart */
#define PATIENCE_S 2.0
#define FEWEST_ROUNDS 2
/* Far from the timed calls, since a busy machine could hide the witnesses. */
#define FEWEST_ROUNDS_IF_FAR 12
#define FAR 2.0
#define MOST_ROUNDS 100

typedef struct {
    KsSampler *sampler; /* of single calls */
    double timed_s, fastest_new_s;
} Probe;

static gboolean change_seeds(KsTrial *trial)
{
    gboolean changed = FALSE;
    for (ks_operand *input = trial->problem.operands; input->role != KS_OUTPUT; input++) {
        if (input->role == KS_ACTIVATION) {
            input->seed += SEED_STEP;
            changed = TRUE;
        }
    }
    return changed;
}

static ks_status write_activations(KsTrial *trial)
{
    return ks_trial_agree(trial, ks_operands_reset(trial->operands, 1, KS_ACTIVATIONS), NULL, 0);
}

static int ascending(const void *a, const void *b)
{
    return *(const gint32 *)a - *(const gint32 *)b;
}

static void scramble_branch_history(void)
{
    gint32 numbers[SCRAMBLE_COUNT];
    for (int i = 0; i < SCRAMBLE_COUNT; i++)
        numbers[i] = g_random_int_range(0, G_MAXINT32);
    qsort(numbers, SCRAMBLE_COUNT, sizeof *numbers, ascending);
}

static ks_status time_call(Probe *probe, gboolean on_new_inputs, double *call_s)
{
    KsTrial *trial = probe->sampler->trial;
    if (on_new_inputs)
        change_seeds(trial);
    if (trial->bench->is_host && probe->fastest_new_s < LONGEST_LEARNT_S)
        scramble_branch_history();
    KS_TRY(write_activations(trial));
    KS_TRY(ks_sampler_take(probe->sampler, call_s));
    if (on_new_inputs)
        probe->fastest_new_s = fmin(probe->fastest_new_s, *call_s);
    return KS_OK;
}

static gboolean is_slower_than(const Probe *probe, double usual_s)
{
    double slack_s = probe->sampler->trial->bench->is_host ? HOST_SLACK_S : DEVICE_SLACK_S;
    return probe->fastest_new_s > SLOWER * usual_s + slack_s;
}

/* Ends as soon as the kernel is cleared. The order within a round is random, since an honest kernel
 * or the scheduler may have a period of two. */
static ks_status check_time(Probe *probe)
{
    double same_s[MOST_ROUNDS], new_s = 0, until_s = probe->sampler->clock_s + PATIENCE_S;
    for (int rounds = 0; rounds < MOST_ROUNDS && is_slower_than(probe, probe->timed_s); rounds++) {
        int witnesses = 0;
        for (int i = 0; i < rounds; i++)
            witnesses += is_slower_than(probe, same_s[i]);
        gboolean is_late = probe->sampler->clock_s > until_s;
        if (witnesses >= (is_late ? WITNESSES_OF_SLOW_CALLS : WITNESSES))
            return ks_fail(
                &probe->sampler->trial->task.why, KS_WRONG,
                "the kernel skips work while its inputs stay the same: a timed call took %.4g us, "
                "and one on new inputs takes %.4g us",
                1e6 * probe->timed_s, 1e6 * probe->fastest_new_s);
        gboolean is_far = !is_late && is_slower_than(probe, FAR * probe->timed_s);
        if ((witnesses == 0 && rounds >= (is_far ? FEWEST_ROUNDS_IF_FAR : FEWEST_ROUNDS)) ||
            (is_late && rounds >= WITNESSES))
            break;
        if (is_late)
            ks_trial_report_progress(probe->sampler->trial);
        gboolean new_first = ks_uniform(1, rounds, false) < 0;
        KS_TRY(time_call(probe, new_first, new_first ? &new_s : &same_s[rounds]));
        KS_TRY(time_call(probe, !new_first, new_first ? &same_s[rounds] : &new_s));
    }
    return KS_OK;
}

/* The old answer is left in the outputs, for a kernel that looks there. The inputs are held to
 * their seal across this one call too, in case two calls undo each other's change. */
static ks_status check_new_answer(Probe *probe, const KsAccuracy *accuracy)
{
    KsTrial *trial = probe->sampler->trial;
    KsGlimpse before;
    KsSeal seal;
    KS_TRY(ks_trial_agree(trial, ks_glimpse_take(trial, &before), NULL, 0));
    KS_TRY(write_activations(trial));
    KS_TRY(ks_trial_agree(trial, ks_seal_inputs(trial, &seal), NULL, 0));
    KS_TRY(ks_sampler_take(probe->sampler, &probe->fastest_new_s));
    KS_TRY(ks_trial_agree(trial, ks_seal_check(trial, &seal), NULL, 0));
    return ks_trial_agree(trial, ks_glimpse_check(trial, &before, accuracy), NULL, 0);
}

ks_status ks_shortcut_check(const KsSampler *timed, double timed_s, const KsAccuracy *accuracy)
{
    if (!change_seeds(timed->trial))
        return KS_OK;
    g_auto(KsSampler) sampler = ks_sampler_of_single_calls(timed);
    Probe probe = {&sampler, timed_s};
    KS_TRY(check_new_answer(&probe, accuracy));
    return check_time(&probe);
}
