#include "ops/lines.h"

#include "integers.h"
#include "ops/inputs.h"

void ks_line_inputs(const ks_operand *operand, ks_lines lines, int64_t line, int64_t first,
                    int64_t count, double *values)
{
    if (lines.run == 1) {
        ks_spaced_inputs(operand, first * lines.count + line, lines.count, count, values);
        return;
    }
    int64_t run = first / lines.run, within = first % lines.run;
    for (int64_t done = 0; done < count; run++, within = 0) {
        int64_t length = ks_min(lines.run - within, count - done);
        ks_inputs(operand, (run * lines.count + line) * lines.run + within, length, values + done);
        done += length;
    }
}

KS_VECTORISED static void add_powers(const double *values, int64_t count, ks_means *totals)
{
    double centre = totals->centre, sum = 0, squares = 0;
#pragma omp simd reduction(+ : sum, squares)
    for (int64_t i = 0; i < count; i++) {
        sum += values[i] - centre;
        squares += (values[i] - centre) * (values[i] - centre);
    }
    totals->first += sum;
    totals->second += squares;
}

ks_means ks_line_means(const ks_operand *operand, ks_lines lines, int64_t line, double centre)
{
    ks_means totals = {centre};
    for (int64_t done = 0; done < lines.length; done += KS_LINE_RUN) {
        double values[KS_LINE_RUN];
        int64_t count = ks_min(KS_LINE_RUN, lines.length - done);
        ks_line_inputs(operand, lines, line, done, count, values);
        add_powers(values, count, &totals);
    }
    return (ks_means){centre, totals.first / lines.length, totals.second / lines.length};
}

/* A line that lies in one piece is never met again, so one slot serves all of those. */
ks_status ks_linewise_reference(ks_linewise output, const int64_t *indices, int64_t count,
                                double *expected, ks_message *why)
{
    ks_lines lines = output.lines;
    int64_t slot_count = lines.run == lines.length ? 1 : lines.count;
    struct slot {
        int64_t line_number; /* from 1 */
        ks_means means;
    } *slots = calloc(slot_count, sizeof *slots);
    if (!slots)
        return ks_fail(why, KS_OOM, "no memory for the reference");
    for (int64_t i = 0; i < count; i++) {
        int64_t line = ks_line_at(lines, indices[i]);
        struct slot *slot = &slots[line % slot_count];
        if (slot->line_number != line + 1)
            *slot = (struct slot){line + 1, output.means(output.work, lines, line)};
        expected[i] = output.element(output.work, slot->means, indices[i]);
    }
    free(slots);
    return KS_OK;
}

void ks_line_sums(const ks_operand *operand, const int64_t *indices, int64_t count,
                  double *expected)
{
    ks_lines lines = ks_lines_of(operand, 1);
    for (int64_t i = 0; i < count; i++)
        expected[i] = ks_line_means(operand, lines, indices[i], 0).first * lines.length;
}
