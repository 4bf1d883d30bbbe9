#include "measure/check.h"

#include "measure/operands.h"
#include "measure/places.h"

#define FULL_CHUNK (16 << 20) /* elements compared at a time */

typedef struct {
    KsTrial *trial;
    const ks_operand *output;
    const void *buffer;
    int64_t count;
    double sum_squares; /* of the reference */
    double worst_error, worst_got, worst_expected;
    int64_t worst_place;
} Comparison;

static ks_status compare_places(Comparison *comparison, const GArray *places)
{
    KsTrial *trial = comparison->trial;
    const KsBench *bench = trial->bench;
    const int64_t *place = (const int64_t *)places->data;
    g_autofree double *got = g_new0(double, places->len), *expected = g_new0(double, places->len);
    KS_TRY(bench->backend->gather(bench->device, comparison->output, comparison->buffer, place,
                                  places->len, got, &trial->task.why));
    KS_TRY(trial->problem.op->reference(trial->task.problem, trial->task.work, place, places->len,
                                        expected, &trial->task.why));
    for (guint i = 0; i < places->len; i++) {
        if (!isfinite(expected[i]))
            return ks_fail(&trial->task.why, KS_ERROR, "the op's reference gave %g", expected[i]);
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

static ks_status compare_some(Comparison *comparison)
{
    const KsTrial *trial = comparison->trial;
    uint64_t seed = g_ascii_strtoull(trial->spec->case_id, NULL, 16) + trial->task.problem->rank;
    g_autoptr(GArray) places = ks_places_choose(trial->task.work, seed);
    return places->len ? compare_places(comparison, places) : KS_OK;
}

static ks_status inspect(KsSampler *sampler, double *rel_error)
{
    KsTrial *trial = sampler->trial;
    const KsBench *bench = trial->bench;
    const ks_work *work = trial->task.work;
    ks_message *why = &trial->task.why;
    Comparison comparison = {trial, work->operands[work->operand_count - 1]};
    int64_t bad_count = 0;
    KS_TRY(ks_operands_output(trial->operands, sampler->calls, &comparison.buffer));
    KS_TRY(
        bench->backend->scan(bench->device, comparison.output, comparison.buffer, &bad_count, why));
    if (bad_count > 0)
        return ks_fail(why, KS_WRONG,
                       "%" G_GINT64_FORMAT " of %" G_GINT64_FORMAT
                       " output elements are unwritten, NaN or infinite",
                       bad_count, comparison.output->count);

    KS_TRY(g_str_equal(trial->spec->verify, "full") ? compare_all(&comparison)
                                                    : compare_some(&comparison));
    double scale = fmax(sqrt(comparison.sum_squares / comparison.count), work->expected_rms);
    *rel_error = comparison.worst_error == 0 ? 0 : comparison.worst_error / scale;
    if (*rel_error <= work->tolerance)
        return KS_OK;
    return ks_fail(why, KS_WRONG, "element %" G_GINT64_FORMAT " is %.9g, and should be %.9g",
                   comparison.worst_place, comparison.worst_got, comparison.worst_expected);
}

ks_status ks_check(KsSampler *sampler, KsResult *result)
{
    KsTrial *trial = sampler->trial;
    if (trial->task.work->operand_count == 0)
        return KS_OK;
    double call_s = 0, rel_error = -1;
    KS_TRY(ks_trial_agree(trial, ks_operands_poison(trial->operands, sampler->calls), NULL, 0));
    KS_TRY(ks_sampler_take(sampler, &call_s));
    ks_status status = inspect(sampler, &rel_error);
    status = ks_trial_agree(trial, status, &rel_error, 1);
    result->rel_error = rel_error < 0 ? NAN : rel_error;
    result->tolerance = trial->task.work->tolerance;
    return status;
}
