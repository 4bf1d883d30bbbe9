#include "check/reference.h"

#include "check/sample_indices.h"
#include "model/clock.h"

#define FIRST_PIECE 16 /* elements */
#define GROWTH 4       /* from piece to piece */
#define LONGEST_PIECE (1 << 20)

/* How fast a reference is. It may have a cost for each call, and a busy machine stalls it, so its
 * speed is known only once its time has twice grown with the length of the piece. */
typedef struct {
    double spent_s, last_s, least_s; /* in all, on the last piece, and on an element */
    int steady_pieces;
} Pace;

ks_comparison ks_comparison_for(const KsOutput *output)
{
    return (ks_comparison){.allowed_error = output->operand->tolerance * output->scale,
                           .allowed_ratio = output->operand->tolerance_ratio};
}

static ks_status gather(const KsOutput *output, const int64_t *indices, int64_t count, double *got)
{
    return KS_CALL_BACKEND(output->active, gather, output->operand, output->buffer, indices, count,
                           got);
}

static ks_status expect(const KsOutput *output, const int64_t *indices, int64_t count,
                        double *expected, double *sum_squares)
{
    ks_task *task = &output->active->task;
    KS_TRY(output->operand->reference(task->problem, task->work, indices, count, expected,
                                      &task->why));
    for (int64_t i = 0; i < count; i++) {
        if (!isfinite(expected[i]))
            return ks_fail(&task->why, KS_ERROR, "the op's reference gave %g", expected[i]);
        *sum_squares += expected[i] * expected[i];
    }
    return KS_OK;
}

ks_status ks_read_element(const KsOutput *output, int64_t index, double *got, double *expected)
{
    KS_TRY(gather(output, &index, 1, got));
    return output->operand->reference ? expect(output, &index, 1, expected, &(double){0}) : KS_OK;
}

static ks_status compare(const KsOutput *output, const int64_t *indices, int64_t count,
                         const double *expected, ks_comparison *comparison)
{
    g_autofree double *got = g_new0(double, count);
    KS_TRY(gather(output, indices, count, got));
    for (int64_t i = 0; i < count; i++)
        ks_compare(comparison, output->operand, indices[i], got[i], expected[i]);
    comparison->checked += count;
    return KS_OK;
}

ks_status ks_compare_sample(KsOutput *output, double budget, ks_comparison *comparison)
{
    const KsActiveCase *active = output->active;
    uint64_t seed = g_ascii_strtoull(active->spec->case_id, NULL, 16) + active->task.problem->rank;
    g_autoptr(GArray) chosen = ks_sample_indices(output->operand, budget, seed);
    if (chosen->len == 0)
        return KS_OK;
    const int64_t *indices = (const int64_t *)chosen->data;
    g_autofree double *expected = g_new0(double, chosen->len);
    double sum_squares = 0;
    KS_TRY(expect(output, indices, chosen->len, expected, &sum_squares));
    output->scale = fmax(output->scale, sqrt(sum_squares / chosen->len));
    *comparison = ks_comparison_for(output);
    return compare(output, indices, chosen->len, expected, comparison);
}

static int64_t *indices_from(int64_t first, int64_t count)
{
    int64_t *indices = g_new(int64_t, count);
    for (int64_t i = 0; i < count; i++)
        indices[i] = first + i;
    return indices;
}

static void add_piece(Pace *pace, int64_t count, double piece_s)
{
    gboolean is_steady = piece_s > pace->last_s * GROWTH / 2 || count == LONGEST_PIECE;
    *pace = (Pace){pace->spent_s + piece_s, piece_s, fmin(pace->least_s, piece_s / count),
                   is_steady ? pace->steady_pieces + 1 : 0};
}

static gboolean is_too_slow(const Pace *pace, int64_t left, double limit_s)
{
    double least_s = pace->spent_s + pace->least_s * left;
    return least_s > limit_s && ((pace->steady_pieces >= 2 && pace->spent_s > limit_s / 100) ||
                                 pace->spent_s + pace->last_s > limit_s);
}

ks_status ks_compare_in_order(KsOutput *output, double limit_s, ks_comparison *comparison)
{
    int64_t total = output->operand->count, longest = FIRST_PIECE;
    double sum_squares = 0;
    Pace pace = {.last_s = INFINITY, .least_s = INFINITY};
    *comparison = ks_comparison_for(output);
    while (comparison->checked < total) {
        if (comparison->checked && is_too_slow(&pace, total - comparison->checked, limit_s))
            return KS_OK;
        double start_s = ks_now_s();
        int64_t count = MIN(longest, total - comparison->checked);
        g_autofree int64_t *indices = indices_from(comparison->checked, count);
        g_autofree double *expected = g_new0(double, count);
        KS_TRY(expect(output, indices, count, expected, &sum_squares));
        KS_TRY(compare(output, indices, count, expected, comparison));
        add_piece(&pace, count, ks_now_s() - start_s);
        longest = MIN(GROWTH * longest, LONGEST_PIECE);
    }
    /* A sample can miss the few large elements that make up an output's RMS. */
    output->scale = fmax(output->scale, sqrt(sum_squares / total));
    if (comparison->worst_error <= ks_comparison_for(output).allowed_error)
        comparison->bad_count = 0;
    return KS_OK;
}

ks_status ks_locate_unwritten(const KsOutput *output, int64_t count, ks_comparison *comparison)
{
    const ks_operand *operand = output->operand;
    _Alignas(double) char bytes[sizeof(double)];
    memset(bytes, ks_poison_byte(operand->dtype), sizeof bytes);
    double poison = ks_load(operand->dtype, bytes, 0);
    *comparison = (ks_comparison){.checked = operand->count};
    for (int64_t first = 0; first < operand->count && comparison->bad_count < count;
         first += LONGEST_PIECE) {
        int64_t length = MIN(LONGEST_PIECE, operand->count - first);
        g_autofree int64_t *indices = indices_from(first, length);
        g_autofree double *got = g_new0(double, length);
        KS_TRY(gather(output, indices, length, got));
        for (int64_t i = 0; i < length; i++)
            if (got[i] == poison || !isfinite(got[i]))
                ks_compare(comparison, operand, first + i, NAN, 0);
        if (first > 0)
            ks_report_progress(output->active);
    }
    return KS_OK;
}
