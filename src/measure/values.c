#include "measure/values.h"

#include "measure/operands.h"
#include "measure/places.h"

#define FULL_CHUNK (16 << 20) /* elements compared at a time */
#define GLIMPSE_BUDGET 1e5    /* multiply-adds */
#define MIN_GLIMPSED 4

typedef struct {
    KsTrial *trial;
    const ks_operand *output;
    const void *buffer;
    int64_t count;
    double sum_squares; /* of the reference */
    double worst_error, worst_got, worst_expected;
    int64_t worst_place;
} Comparison;

static ks_status gather(const Comparison *comparison, const int64_t *places, int64_t count,
                        double *got)
{
    const KsBench *bench = comparison->trial->bench;
    return bench->backend->gather(bench->device, comparison->output, comparison->buffer, places,
                                  count, got, &comparison->trial->task.why);
}

static ks_status gather_and_expect(const Comparison *comparison, const int64_t *places,
                                   int64_t count, double *got, double *expected)
{
    ks_task *task = &comparison->trial->task;
    KS_TRY(gather(comparison, places, count, got));
    return comparison->output->reference(task->problem, task->work, places, count, expected,
                                         &task->why);
}

static ks_status compare_places(Comparison *comparison, const GArray *places)
{
    const int64_t *place = (const int64_t *)places->data;
    g_autofree double *got = g_new0(double, places->len), *expected = g_new0(double, places->len);
    KS_TRY(gather_and_expect(comparison, place, places->len, got, expected));
    for (guint i = 0; i < places->len; i++) {
        if (!isfinite(expected[i]))
            return ks_fail(&comparison->trial->task.why, KS_ERROR, "the op's reference gave %g",
                           expected[i]);
        double error = isfinite(got[i]) ? fabs(got[i] - expected[i]) : INFINITY;
        comparison->sum_squares += expected[i] * expected[i];
        if (error > comparison->worst_error) {
            comparison->worst_error = error;
            comparison->worst_place = place[i];
            comparison->worst_got = got[i];
            comparison->worst_expected = expected[i];
        }
    }
    comparison->count += places->len;
    return KS_OK;
}

static ks_status compare_all(Comparison *comparison)
{
    int64_t count = comparison->output->count;
    g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (int64_t start = 0; start < count; start += FULL_CHUNK) {
        g_array_set_size(places, MIN(FULL_CHUNK, count - start));
        for (guint i = 0; i < places->len; i++)
            g_array_index(places, int64_t, i) = start + i;
        KS_TRY(compare_places(comparison, places));
    }
    return KS_OK;
}

static GArray *choose_places(const Comparison *comparison)
{
    const KsTrial *trial = comparison->trial;
    uint64_t seed = g_ascii_strtoull(trial->spec->case_id, NULL, 16) + trial->task.problem->rank;
    return ks_places_choose(comparison->output, seed);
}

static ks_status compare_some(Comparison *comparison)
{
    g_autoptr(GArray) places = choose_places(comparison);
    return places->len ? compare_places(comparison, places) : KS_OK;
}

static ks_status begin_comparison(Comparison *comparison, KsTrial *trial, int index)
{
    *comparison = (Comparison){trial, &trial->problem.operands[index]};
    return ks_operands_fetch(trial->operands, 0, index, &comparison->buffer);
}

static ks_status check_output(KsTrial *trial, int index, KsAccuracy *accuracy)
{
    const KsBench *bench = trial->bench;
    const ks_operand *output = &trial->problem.operands[index];
    ks_message *why = &trial->task.why;
    Comparison comparison;
    int64_t bad_count = 0;
    KS_TRY(begin_comparison(&comparison, trial, index));
    KS_TRY(bench->backend->scan(bench->device, output, comparison.buffer, &bad_count, why));
    if (bad_count > 0)
        return ks_fail(why, KS_WRONG,
                       "%" G_GINT64_FORMAT " of %" G_GINT64_FORMAT
                       " output elements%s are unwritten, NaN or infinite",
                       bad_count, output->count, ks_trial_which_output(trial, index));

    KS_TRY(g_str_equal(trial->spec->verify, "full") ? compare_all(&comparison)
                                                    : compare_some(&comparison));
    double scale = fmax(sqrt(comparison.sum_squares / comparison.count), output->expected_rms);
    double rel_error = comparison.worst_error == 0 ? 0 : comparison.worst_error / scale;
    gboolean is_right = rel_error <= output->tolerance;
    accuracy->allowed_errors[index] = output->tolerance * scale;
    if (!is_right || accuracy->rel_error <= 0 ||
        rel_error * accuracy->tolerance > accuracy->rel_error * output->tolerance) {
        accuracy->rel_error = rel_error;
        accuracy->tolerance = output->tolerance;
    }
    if (is_right)
        return KS_OK;
    return ks_fail(why, KS_WRONG, "element %" G_GINT64_FORMAT "%s is %.9g, and should be %.9g",
                   comparison.worst_place, ks_trial_which_output(trial, index),
                   comparison.worst_got, comparison.worst_expected);
}

ks_status ks_values_check(KsTrial *trial, KsAccuracy *accuracy)
{
    const KsProblem *problem = &trial->problem;
    *accuracy = (KsAccuracy){-1, problem->operands[problem->input_count].tolerance};
    for (int index = problem->input_count; index < problem->work.operand_count; index++)
        KS_TRY(check_output(trial, index, accuracy));
    return KS_OK;
}

ks_status ks_glimpse_take(KsTrial *trial, KsGlimpse *glimpse)
{
    for (int index = trial->problem.input_count; index < trial->problem.work.operand_count;
         index++) {
        Comparison comparison;
        KS_TRY(begin_comparison(&comparison, trial, index));
        g_autoptr(GArray) places = choose_places(&comparison);
        double affordable = GLIMPSE_BUDGET / fmax(comparison.output->reference_cost, 1);
        int count = (int)fmin(places->len, CLAMP(affordable, MIN_GLIMPSED, KS_MAX_GLIMPSED));
        glimpse->of[index].count = count;
        for (int i = 0; i < count; i++)
            glimpse->of[index].places[i] =
                g_array_index(places, int64_t, (2 * i + 1) * places->len / (2 * count));
        KS_TRY(gather(&comparison, glimpse->of[index].places, count, glimpse->of[index].values));
    }
    return KS_OK;
}

static ks_status check_glimpsed(KsTrial *trial, int index, const KsGlimpse *before,
                                double allowed_error)
{
    const int64_t *places = before->of[index].places;
    int count = before->of[index].count, astray = 0, stale = 0, last = 0;
    double got[KS_MAX_GLIMPSED] = {0}, expected[KS_MAX_GLIMPSED] = {0};
    Comparison comparison;
    KS_TRY(begin_comparison(&comparison, trial, index));
    KS_TRY(count ? gather_and_expect(&comparison, places, count, got, expected) : KS_OK);
    for (int i = 0; i < count; i++) {
        if (fabs(got[i] - expected[i]) <= 2 * allowed_error || !isfinite(expected[i]))
            continue;
        astray++;
        stale += got[i] == before->of[index].values[i];
        last = i;
    }
    if (astray == 0)
        return KS_OK;
    return ks_fail(&trial->task.why, KS_WRONG,
                   "the kernel keeps %s: after the inputs changed, element %" G_GINT64_FORMAT
                   "%s is %s%.9g, and should be %.9g",
                   stale == astray ? "its answer" : "something from earlier inputs", places[last],
                   ks_trial_which_output(trial, index), stale == astray ? "still " : "", got[last],
                   expected[last]);
}

ks_status ks_glimpse_check(KsTrial *trial, const KsGlimpse *before, const KsAccuracy *accuracy)
{
    for (int index = trial->problem.input_count; index < trial->problem.work.operand_count; index++)
        KS_TRY(check_glimpsed(trial, index, before, accuracy->allowed_errors[index]));
    return KS_OK;
}
