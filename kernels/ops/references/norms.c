/* The normalisations, their gradients, and the gradient of a convolution's bias. All are made of
 * sums over lines. */
#include "ops/conv2d.h"
#include "ops/lines.h"
#include "ops/norm.h"
#include "ops/ops.h"

#define RUN 512 /* scalars that are made at a time */

/* Over a line: of its distance from `centre`, and of the square, unless said otherwise. */
typedef struct line_means {
    double centre, first, second;
} line_means;

/* Scalars `first` to `first + count` of a line. */
static void read_line(const ks_operand *operand, ks_lines lines, int64_t line, int64_t first,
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

KS_VECTORISED static void add_moments(const double *values, int64_t count, line_means *totals)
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

static line_means means_of(const ks_operand *operand, ks_lines lines, int64_t line, double centre)
{
    line_means totals = {centre};
    for (int64_t done = 0; done < lines.length; done += RUN) {
        double values[RUN];
        int64_t count = ks_min(RUN, lines.length - done);
        read_line(operand, lines, line, done, count, values);
        add_moments(values, count, &totals);
    }
    return (line_means){centre, totals.first / lines.length, totals.second / lines.length};
}

/* An output of the shape of X, whose every element needs the means of its normalised line. */
typedef struct linewise {
    line_means (*means)(const ks_work *work, int64_t line);
    double (*element)(const ks_work *work, line_means means, int64_t index);
} linewise;

/* Each line is summed once. One that lies in one piece is never met again, so one slot serves all
 * of those. */
static ks_status by_lines(linewise output, const ks_work *work, const int64_t *indices,
                          int64_t count, double *expected, ks_message *why)
{
    ks_lines lines = ks_normalised_lines(work->operands[0]);
    int64_t slot_count = lines.run == lines.length ? 1 : lines.count;
    struct slot {
        int64_t line_number; /* from 1 */
        line_means means;
    } *slots = calloc(slot_count, sizeof *slots);
    if (!slots)
        return ks_fail(why, KS_OOM, "no memory for the reference");
    for (int64_t i = 0; i < count; i++) {
        int64_t line = ks_line_at(lines, indices[i]);
        struct slot *slot = &slots[line % slot_count];
        if (slot->line_number != line + 1)
            *slot = (struct slot){line + 1, output.means(work, line)};
        expected[i] = output.element(work, slot->means, indices[i]);
    }
    free(slots);
    return KS_OK;
}

/* rms_norm takes no mean off, and has no shift. */
static bool is_centred(const ks_work *work)
{
    return work->operand_count > KS_LAYER_NORM_Y;
}

static line_means x_means(const ks_work *work, int64_t line)
{
    const ks_operand *x = work->operands[KS_LAYER_NORM_X];
    ks_lines lines = ks_normalised_lines(x);
    line_means plain = means_of(x, lines, line, 0);
    if (!is_centred(work))
        return (line_means){.second = plain.second};
    return ks_needs_centring(x) ? means_of(x, lines, line, plain.first) : plain;
}

static double rstd_of(line_means means)
{
    return 1 / sqrt(fmax(0, means.second - means.first * means.first) + KS_NORM_EPS);
}

static double y_element(const ks_work *work, line_means means, int64_t index)
{
    const ks_operand *x = work->operands[KS_LAYER_NORM_X];
    int64_t feature = ks_line_at(ks_lines_of(x, 1), index);
    return (ks_input(x, index) - means.centre - means.first) * rstd_of(means) *
               ks_input(work->operands[KS_LAYER_NORM_SCALE], feature) +
           (is_centred(work) ? ks_input(work->operands[KS_LAYER_NORM_SHIFT], feature) : 0);
}

ks_status ks_norm_y(const ks_problem *problem, const ks_work *work, const int64_t *indices,
                    int64_t count, double *expected, ks_message *why)
{
    return by_lines((linewise){x_means, y_element}, work, indices, count, expected, why);
}

ks_status ks_norm_mean(const ks_problem *problem, const ks_work *work, const int64_t *indices,
                       int64_t count, double *expected, ks_message *why)
{
    const ks_operand *x = work->operands[KS_LAYER_NORM_X];
    for (int64_t i = 0; i < count; i++)
        expected[i] = means_of(x, ks_normalised_lines(x), indices[i], 0).first;
    return KS_OK;
}

ks_status ks_norm_rstd(const ks_problem *problem, const ks_work *work, const int64_t *indices,
                       int64_t count, double *expected, ks_message *why)
{
    for (int64_t i = 0; i < count; i++)
        expected[i] = rstd_of(x_means(work, indices[i]));
    return KS_OK;
}

/* Part of a vector that varies along a line, or else its one value for that line, which is written
 * only for the line's first part. */
static void read_vector(const ks_operand *vector, bool varies, int64_t line, int64_t first,
                        int64_t count, double *values)
{
    if (varies || first == 0)
        ks_spaced_inputs(vector, varies ? first : line, varies, count, values);
}

/* The means of G and of G * N over a normalised line, or of dY and of dY * N over a scaled one.
 * Rows and columns cross, so what has one value for either varies along the other. */
KS_VECTORISED static line_means gradient_means(const ks_work *work, ks_lines lines, int64_t line,
                                               bool normalised)
{
    ks_operand *const *in = work->operands;
    bool crossing = in[KS_NORM_X]->axes == 2;
    double dy[RUN], x[RUN], scale[RUN], mean[RUN], rstd[RUN];
    line_means totals = {0};
    for (int64_t done = 0; done < lines.length; done += RUN) {
        int64_t count = ks_min(RUN, lines.length - done);
        read_line(in[KS_NORM_DY], lines, line, done, count, dy);
        read_line(in[KS_NORM_X], lines, line, done, count, x);
        read_vector(in[KS_NORM_SCALE], crossing && normalised, line, done, count, scale);
        read_vector(in[KS_NORM_MEAN], crossing && !normalised, line, done, count, mean);
        read_vector(in[KS_NORM_RSTD], crossing && !normalised, line, done, count, rstd);
        double plain = 0, weighted = 0;
#pragma omp simd reduction(+ : plain, weighted)
        for (int64_t i = 0; i < count; i++) {
            double g = dy[i] * (normalised ? scale[i] : 1);
            plain += g;
            weighted += g * (x[i] - mean[i]) * rstd[i];
        }
        totals.first += plain / lines.length;
        totals.second += weighted / lines.length;
    }
    return totals;
}

static line_means dx_means(const ks_work *work, int64_t line)
{
    return gradient_means(work, ks_normalised_lines(work->operands[KS_NORM_X]), line, true);
}

static double dx_element(const ks_work *work, line_means means, int64_t index)
{
    ks_operand *const *in = work->operands;
    const ks_operand *x = in[KS_NORM_X];
    int64_t line = ks_line_at(ks_normalised_lines(x), index);
    double rstd = ks_input(in[KS_NORM_RSTD], line);
    double n = (ks_input(x, index) - ks_input(in[KS_NORM_MEAN], line)) * rstd;
    double g = ks_input(in[KS_NORM_DY], index) *
               ks_input(in[KS_NORM_SCALE], ks_line_at(ks_lines_of(x, 1), index));
    return rstd * (g - means.first - n * means.second);
}

ks_status ks_norm_dx(const ks_problem *problem, const ks_work *work, const int64_t *indices,
                     int64_t count, double *expected, ks_message *why)
{
    return by_lines((linewise){dx_means, dx_element}, work, indices, count, expected, why);
}

ks_status ks_norm_dscale(const ks_problem *problem, const ks_work *work, const int64_t *indices,
                         int64_t count, double *expected, ks_message *why)
{
    ks_lines lines = ks_lines_of(work->operands[KS_NORM_X], 1);
    for (int64_t i = 0; i < count; i++)
        expected[i] = gradient_means(work, lines, indices[i], false).second * lines.length;
    return KS_OK;
}

/* Of each column, or each channel. */
static ks_status sums_of(const ks_operand *dy, const int64_t *indices, int64_t count,
                         double *expected)
{
    ks_lines lines = ks_lines_of(dy, 1);
    for (int64_t i = 0; i < count; i++)
        expected[i] = means_of(dy, lines, indices[i], 0).first * lines.length;
    return KS_OK;
}

ks_status ks_norm_dshift(const ks_problem *problem, const ks_work *work, const int64_t *indices,
                         int64_t count, double *expected, ks_message *why)
{
    return sums_of(work->operands[KS_NORM_DY], indices, count, expected);
}

ks_status ks_conv2d_dbias(const ks_problem *problem, const ks_work *work, const int64_t *indices,
                          int64_t count, double *expected, ks_message *why)
{
    return sums_of(work->operands[KS_CONV2D_WEIGHTS_DY], indices, count, expected);
}
