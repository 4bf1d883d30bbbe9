#include "check/outputs.h"

#include "check/sample_indices.h"
#include "measure/operands.h"

#define FULL_CHUNK (16 << 20) /* elements compared at a time */

typedef struct {
    KsActiveCase *active;
    const ks_operand *output;
    const void *buffer;
    int64_t count;
    double sum_squares; /* of the reference */
    double worst_error, worst_got, worst_expected;
    int64_t worst_index;
} Comparison;

static ks_status compare_indices(Comparison *comparison, const GArray *indices)
{
    const int64_t *at = (const int64_t *)indices->data;
    g_autofree double *got = g_new0(double, indices->len), *expected = g_new0(double, indices->len);
    const KsOpenDevice *device = comparison->active->device;
    ks_task *task = &comparison->active->task;
    KS_TRY(device->backend->gather(device->handle, comparison->output, comparison->buffer, at,
                                   indices->len, got, &task->why));
    KS_TRY(comparison->output->reference(task->problem, task->work, at, indices->len, expected,
                                         &task->why));
    for (guint i = 0; i < indices->len; i++) {
        if (!isfinite(expected[i]))
            return ks_fail(&comparison->active->task.why, KS_ERROR, "the op's reference gave %g",
                           expected[i]);
        double error = isfinite(got[i]) ? fabs(got[i] - expected[i]) : INFINITY;
        comparison->sum_squares += expected[i] * expected[i];
        if (error > comparison->worst_error) {
            comparison->worst_error = error;
            comparison->worst_index = at[i];
            comparison->worst_got = got[i];
            comparison->worst_expected = expected[i];
        }
    }
    comparison->count += indices->len;
    return KS_OK;
}

static ks_status compare_all(Comparison *comparison)
{
    int64_t count = comparison->output->count;
    g_autoptr(GArray) indices = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (int64_t start = 0; start < count; start += FULL_CHUNK) {
        g_array_set_size(indices, MIN(FULL_CHUNK, count - start));
        for (guint i = 0; i < indices->len; i++)
            g_array_index(indices, int64_t, i) = start + i;
        KS_TRY(compare_indices(comparison, indices));
    }
    return KS_OK;
}

static ks_status compare_some(Comparison *comparison, double budget)
{
    const KsActiveCase *active = comparison->active;
    uint64_t seed = g_ascii_strtoull(active->spec->case_id, NULL, 16) + active->task.problem->rank;
    g_autoptr(GArray) indices = ks_sample_indices(comparison->output, budget, seed);
    return indices->len ? compare_indices(comparison, indices) : KS_OK;
}

static ks_status check_output(KsActiveCase *active, int index, double budget, KsAccuracy *accuracy)
{
    const KsOpenDevice *device = active->device;
    const ks_operand *output = &active->problem.operands[index];
    ks_message *why = &active->task.why;
    Comparison comparison = {active, output};
    int64_t bad_count = 0;
    KS_TRY(ks_operands_fetch(active->operands, 0, index, &comparison.buffer));
    KS_TRY(device->backend->scan(device->handle, output, comparison.buffer, &bad_count, why));
    if (bad_count > 0)
        return ks_fail(why, KS_WRONG,
                       "%" G_GINT64_FORMAT " of %" G_GINT64_FORMAT
                       " output elements%s are unwritten, NaN or infinite",
                       bad_count, output->count, ks_which_output(active, index));

    KS_TRY(isinf(budget) ? compare_all(&comparison) : compare_some(&comparison, budget));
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
                   comparison.worst_index, ks_which_output(active, index), comparison.worst_got,
                   comparison.worst_expected);
}

ks_status ks_check_outputs(KsActiveCase *active, double budget, KsAccuracy *accuracy)
{
    const KsProblem *problem = &active->problem;
    *accuracy = (KsAccuracy){-1, problem->operands[problem->input_count].tolerance};
    for (int index = problem->input_count; index < problem->work.operand_count; index++)
        KS_TRY(check_output(active, index, budget, accuracy));
    return KS_OK;
}

ks_status ks_digest_outputs(KsActiveCase *active, uint64_t *all)
{
    const KsProblem *problem = &active->problem;
    *all = 0;
    for (int index = problem->input_count;
         active->device->backend->digest && index < problem->work.operand_count; index++) {
        uint64_t digest = 0;
        KS_TRY(ks_operands_digest(active->operands, 0, index, &digest));
        *all = index == problem->input_count ? digest : ks_digest_term(*all, index) + digest;
    }
    return KS_OK;
}
