/* Normalisations. Long random lines all have the same statistics, so a kernel could do without
 * them. Here each line has its own, and a few peaks decide them. */
#include "ops/hard/peaks.h"
#include "ops/lines.h"
#include "ops/norm.h"

#define SHORTEST_WITH_PEAKS 32
#define HIGHEST_PEAK 1024 /* f16 must hold what is made of it */
#define WITH_OFFSETS 3    /* how much more a line's mean errs, being up to 2 from zero */
#define N_RMS 1.7         /* of the backward ops' normalised input */

static void add_peaks_to_lines(ks_operand *input, double peak, bool sparse)
{
    double length = ks_normalised_lines(input).length;
    ks_add_peaks(input, ks_coprime(length / KS_PEAKS_IN_LINE, 1, input->count),
                 exp2(round(log2(fmin(fmax(peak, 1), HIGHEST_PEAK)))), sparse);
}

bool ks_harden_norm(const ks_problem *problem, ks_work *work, int call)
{
    if (call > 0)
        return false;
    ks_operand *x = work->operands[KS_LAYER_NORM_X];
    ks_lines lines = ks_normalised_lines(x);
    x->offset = 0;
    x->pattern = (ks_pattern){.line_run = lines.run, .line_count = lines.count};
    if (lines.length >= SHORTEST_WITH_PEAKS)
        add_peaks_to_lines(x, sqrt(lines.length), false);
    for (int i = 0; i < work->operand_count; i++) {
        ks_operand *output = work->operands[i];
        if (output->role != KS_OUTPUT)
            continue;
        double rounding = 10 * ks_roundoff(output->dtype);
        double of_sums = WITH_OFFSETS * fmax(output->tolerance - rounding, 0);
        output->tolerance = fmin(KS_MAX_TOLERANCE, rounding + of_sums);
        output->tolerance_ratio = fmin(KS_MAX_TOLERANCE, rounding / 2 + of_sums);
    }
    return true;
}

/* With dY sparse, all of dX but its peaks is made of the two means. */
bool ks_harden_norm_backward(const ks_problem *problem, ks_work *work, int call)
{
    ks_operand *const *operands = work->operands;
    ks_operand *dy = operands[KS_NORM_DY], *dx = operands[KS_NORM_DX];
    double length = ks_normalised_lines(dy).length;
    if (call > 0 || length < SHORTEST_WITH_PEAKS)
        return false;
    dy->offset = 1; /* so that the peaks do not cancel */
    add_peaks_to_lines(dy, length / 256, true);
    double peak = dy->pattern.peak;
    dx->expected_rms = 2 * peak / length;
    dx->tolerance_ratio = dx->tolerance / 2;

    double peaks = ceil((double)ks_lines_of(dy, 1).length / dy->pattern.period);
    bool share_a_mean = dy->axes > 2;
    operands[KS_NORM_DSCALE]->expected_rms = peak * N_RMS * (share_a_mean ? peaks : sqrt(peaks));
    operands[KS_NORM_DSCALE]->tolerance_ratio = operands[KS_NORM_DSCALE]->tolerance / 4;
    operands[KS_NORM_DSHIFT]->expected_rms = peak;
    operands[KS_NORM_DSHIFT]->tolerance_ratio = operands[KS_NORM_DSHIFT]->tolerance / 2;
    return true;
}
