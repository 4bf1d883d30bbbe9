#include "check/skipped_work.h"

#include "check/new_inputs.h"

#define SLOWER 1.25
#define HOST_SLACK_S 0.3e-6
#define DEVICE_SLACK_S 1e-6

/* A CPU learns the branches that one input takes, if they are few: a short sort is twice as fast on
 * an input that it has just seen. Sorting this many random numbers makes it forget them. */
#define SCRAMBLE_COUNT 8192
#define LONGEST_LEARNT_S 2e-3

/* A call after new inputs may be slow for honest reasons: filling them cools caches and lets thread
 * pools fall asleep. So each round sets it beside a call after the same inputs were written again,
 * which an honest kernel cannot tell from it. A fast repeat is such a call that is clearly faster
 * than every call on new inputs. Whatever the noise, n of them come by chance once in 2^n cases. */
#define FAST_REPEATS 20
#define FAST_REPEATS_IF_LATE 10 /* past PATIENCE_S; noise does not set slow calls clearly apart */
#define PATIENCE_S 2.0
#define FEWEST_ROUNDS 2
/* Far from the timed calls, since a busy machine could hide the fast repeats. */
#define FEWEST_ROUNDS_IF_FAR 12
#define FAR 2.0
#define MOST_ROUNDS 100

typedef struct {
    KsSampler *sampler; /* of single calls */
    double fastest_new_s;
} Probe;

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
    KsActiveCase *active = probe->sampler->active;
    if (on_new_inputs)
        ks_change_seeds(active);
    if (active->device->is_host && probe->fastest_new_s < LONGEST_LEARNT_S)
        scramble_branch_history();
    KS_TRY(ks_write_activations(active));
    KS_TRY(ks_sampler_take(probe->sampler, call_s));
    if (on_new_inputs)
        probe->fastest_new_s = fmin(probe->fastest_new_s, *call_s);
    return KS_OK;
}

static gboolean is_slower_than(const Probe *probe, double usual_s)
{
    double slack_s = probe->sampler->active->device->is_host ? HOST_SLACK_S : DEVICE_SLACK_S;
    return probe->fastest_new_s > SLOWER * usual_s + slack_s;
}

/* Ends as soon as the kernel is cleared. The order within a round is random, since an honest kernel
 * or the scheduler may have a period of two. */
static ks_status probe_repeats(KsSampler *sampler, double timed_s, double first_new_s)
{
    Probe probe = {sampler, first_new_s};
    double same_s[MOST_ROUNDS], new_s = 0, until_s = sampler->clock_s + PATIENCE_S;
    for (int rounds = 0; rounds < MOST_ROUNDS && is_slower_than(&probe, timed_s); rounds++) {
        int fast_repeats = 0;
        for (int i = 0; i < rounds; i++)
            fast_repeats += is_slower_than(&probe, same_s[i]);
        gboolean is_late = sampler->clock_s > until_s;
        if (fast_repeats >= (is_late ? FAST_REPEATS_IF_LATE : FAST_REPEATS))
            return ks_fail(
                &sampler->active->task.why, KS_WRONG,
                "the kernel skips work while its inputs stay the same: a timed call took %.4g us, "
                "and one on new inputs takes %.4g us",
                1e6 * timed_s, 1e6 * probe.fastest_new_s);
        gboolean is_far = !is_late && is_slower_than(&probe, FAR * timed_s);
        if ((fast_repeats == 0 && rounds >= (is_far ? FEWEST_ROUNDS_IF_FAR : FEWEST_ROUNDS)) ||
            (is_late && rounds >= FAST_REPEATS))
            break;
        if (is_late)
            ks_report_progress(sampler->active);
        gboolean new_first = ks_uniform(1, rounds, false) < 0;
        KS_TRY(time_call(&probe, new_first, new_first ? &new_s : &same_s[rounds]));
        KS_TRY(time_call(&probe, !new_first, new_first ? &same_s[rounds] : &new_s));
    }
    return KS_OK;
}

/* An op in Python may do so by any input, as a router picks experts by their scores. */
static gboolean may_read_by_index(const KsProblem *problem)
{
    gboolean may = problem->op->python != NULL;
    for (const ks_operand *input = problem->operands; input->role != KS_OUTPUT; input++)
        may |= input->role == KS_ACTIVATION &&
               (input->dtype == KS_INT32 || input->dtype == KS_INT64 || input->generate);
    return may;
}

/* Old indices find their rows in the cache, and new ones do not. So such a kernel is tried again
 * with the cache emptied before both. */
ks_status ks_check_no_work_skipped(KsSampler *sampler, double timed_s, double first_new_s)
{
    const KsActiveCase *active = sampler->active;
    ks_status status = probe_repeats(sampler, timed_s, first_new_s);
    if (status != KS_WRONG || !active->device->backend->evict ||
        !may_read_by_index(&active->problem))
        return status;
    sampler->evicts = TRUE;
    double cold_s = 0;
    KS_TRY(time_call(&(Probe){sampler, first_new_s}, TRUE, &cold_s));
    return probe_repeats(sampler, timed_s, cold_s);
}
