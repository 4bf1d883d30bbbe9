/* The twins of the normalisations. A piece is a band of neighbouring lines, which is read once for
 * its sums, and once more for its elements. */
#include "ops/norm.h"

#include "ops/checkers/checkers.h"
#include "ops/checkers/pieces.h"
#include "ops/checkers/scalars.h"
#include "ops/lines.h"

#define BAND_SCALARS 8192 /* of short rows, which then stay in the cache between the readings */
#define LANES 16          /* independent sums, to hide the latency of an addition */
#define LINE_SCALARS 16   /* of a cache line, about */

/* Part of a vector that has one value for each line, with a value for each scalar of a run. */
typedef struct expansion {
    int64_t first_line, count;
    double values[KS_RUN];
} expansion;

typedef struct band {
    ks_check *check;
    const ks_operand *x;
    ks_lines lines;
    ks_range range;
    bool scaling; /* dY is multiplied by the scale */
    /* Of each line. The sums are of x - centre and its square, or of dY and dY * N. */
    double centres[KS_RUN], sums[KS_RUN], second_sums[KS_RUN], rstds[KS_RUN];
    expansion vectors[KS_NORM_RSTD + 1]; /* by operand */
} band;

/* Scalars that lie side by side: along one line of the band, or across all of them. */
typedef struct run {
    int64_t first, count, line;
    bool across;
} run;

static bool lie_across(ks_lines lines)
{
    return lines.run == 1 && lines.count > 1;
}

KS_ALWAYS_INLINE void for_each_run(band *b, void (*visit)(band *b, run r))
{
    ks_lines lines = b->lines;
    if (lie_across(lines)) {
        for (int64_t first = b->range.first; first < b->x->count; first += lines.count) {
            for (int i = 0; b->range.count < lines.count &&
                            i < (b->check->work->operand_count > KS_NORM_DSHIFT ? 2 : 1);
                 i++)
                ks_prefetch_run(b->x->dtype, b->check->operands[i], first + 2 * lines.count,
                                b->range.count);
            visit(b, (run){first, b->range.count, 0, true});
        }
        return;
    }
    int64_t length = lines.count == 1 ? lines.length : lines.run;
    for (int64_t first = b->range.first * length; first < b->x->count;
         first += lines.count * length)
        for (int64_t line = 0; line < b->range.count; line++)
            for (int64_t done = 0; done < length; done += KS_RUN)
                visit(b, (run){first + line * length + done, ks_min(KS_RUN, length - done), line});
}

static const double *expand(band *b, int operand, ks_lines lines, run r)
{
    expansion *e = &b->vectors[operand];
    int64_t line = ks_line_at(lines, r.first);
    if (e->first_line != line || e->count < r.count) {
        e->first_line = line;
        e->count = r.count;
        ks_read_run(b->check, operand, line, lie_across(lines), r.count, e->values);
    }
    return e->values;
}

/* A scale or a shift. */
static const double *by_feature(band *b, int operand, run r)
{
    return expand(b, operand, ks_lines_of(b->x, 1), r);
}

/* A mean or an rstd. */
static const double *by_line(band *b, int operand, run r)
{
    return expand(b, operand, ks_normalised_lines(b->x), r);
}

/* Adds terms - centre to a line's sum, and its product with factors - centre to the second. */
KS_ALWAYS_INLINE void add_terms(band *b, run r, const double *terms, const double *factors)
{
    if (r.across) {
#pragma omp simd
        for (int64_t i = 0; i < r.count; i++) {
            b->sums[i] += terms[i] - b->centres[i];
            b->second_sums[i] += (terms[i] - b->centres[i]) * (factors[i] - b->centres[i]);
        }
        return;
    }
    double centre = b->centres[r.line], sums[LANES] = {0}, seconds[LANES] = {0};
    int64_t whole = r.count - r.count % LANES;
    for (int64_t first = 0; first < whole; first += LANES) {
#pragma omp simd
        for (int i = 0; i < LANES; i++) {
            sums[i] += terms[first + i] - centre;
            seconds[i] += (terms[first + i] - centre) * (factors[first + i] - centre);
        }
    }
    double sum = 0, second = 0;
#pragma omp simd reduction(+ : sum, second)
    for (int i = 0; i < LANES; i++) {
        sum += sums[i];
        second += seconds[i];
    }
    for (int64_t i = whole; i < r.count; i++) {
        sum += terms[i] - centre;
        second += (terms[i] - centre) * (factors[i] - centre);
    }
    b->sums[r.line] += sum;
    b->second_sums[r.line] += second;
}

static void clear(const band *b, double *values)
{
    memset(values, 0, b->range.count * sizeof *values);
}

static void sum_lines(band *b, void (*add)(band *b, run r))
{
    clear(b, b->sums);
    clear(b, b->second_sums);
    for_each_run(b, add);
}

static void compare_lines(band *b, int output, const double *expected)
{
    ks_compare_run(b->check, output, b->range.first, 1, b->range.count, expected);
}

/* ---- Forward ------------------------------------------------------------------------------- */

KS_VECTORISED static void add_powers(band *b, run r)
{
    double x[KS_RUN];
    ks_read_run(b->check, KS_LAYER_NORM_X, r.first, 1, r.count, x);
    add_terms(b, r, x, x);
}

KS_VECTORISED static void compare_y(band *b, run r)
{
    double y[KS_RUN], mean = b->centres[r.line], rstd = b->rstds[r.line];
    ks_read_run(b->check, KS_LAYER_NORM_X, r.first, 1, r.count, y);
    const double *scale = by_feature(b, KS_LAYER_NORM_SCALE, r);
    const double *shift = by_feature(b, KS_LAYER_NORM_SHIFT, r);
    for (int64_t i = 0; r.across && i < r.count; i++)
        y[i] = (y[i] - b->centres[i]) * b->rstds[i] * scale[i] + shift[i];
    for (int64_t i = 0; !r.across && i < r.count; i++)
        y[i] = (y[i] - mean) * rstd * scale[i] + shift[i];
    ks_compare_run(b->check, KS_LAYER_NORM_Y, r.first, 1, r.count, y);
}

static void check_centred(band *b)
{
    for (int rounds = ks_needs_centring(b->x) ? 2 : 1; rounds > 0; rounds--) {
        sum_lines(b, add_powers);
        for (int64_t i = 0; i < b->range.count; i++) {
            double rest = b->sums[i] / b->lines.length;
            double variance = b->second_sums[i] / b->lines.length - rest * rest;
            b->centres[i] += rest;
            b->rstds[i] = 1 / sqrt((variance > 0 ? variance : 0) + KS_NORM_EPS);
        }
    }
    for_each_run(b, compare_y);
    if (b->check->work->operand_count > KS_BATCH_NORM_MEAN) {
        compare_lines(b, KS_BATCH_NORM_MEAN, b->centres);
        compare_lines(b, KS_BATCH_NORM_RSTD, b->rstds);
    }
}

KS_VECTORISED static void compare_rms_y(band *b, run r)
{
    double y[KS_RUN], rstd = b->rstds[r.line];
    ks_read_run(b->check, KS_RMS_NORM_X, r.first, 1, r.count, y);
    const double *scale = by_feature(b, KS_RMS_NORM_SCALE, r);
    for (int64_t i = 0; i < r.count; i++)
        y[i] *= (r.across ? b->rstds[i] : rstd) * scale[i];
    ks_compare_run(b->check, KS_RMS_NORM_Y, r.first, 1, r.count, y);
}

static void check_rms(band *b)
{
    sum_lines(b, add_powers);
    for (int64_t i = 0; i < b->range.count; i++)
        b->rstds[i] = 1 / sqrt(b->second_sums[i] / b->lines.length + KS_NORM_EPS);
    for_each_run(b, compare_rms_y);
}

/* ---- Backward ------------------------------------------------------------------------------ */

/* G, or dY if the band is not scaling; and N. */
KS_ALWAYS_INLINE void read_gradient(band *b, run r, double *restrict g, double *restrict n)
{
    ks_read_run(b->check, KS_NORM_DY, r.first, 1, r.count, g);
    ks_read_run(b->check, KS_NORM_X, r.first, 1, r.count, n);
    const double *mean = by_line(b, KS_NORM_MEAN, r), *rstd = by_line(b, KS_NORM_RSTD, r);
    const double *scale = b->scaling ? by_feature(b, KS_NORM_SCALE, r) : NULL;
    for (int64_t i = 0; i < r.count; i++) {
        n[i] = (n[i] - mean[i]) * rstd[i];
        g[i] *= scale ? scale[i] : 1;
    }
}

KS_VECTORISED static void add_gradient(band *b, run r)
{
    double g[KS_RUN], n[KS_RUN];
    read_gradient(b, r, g, n);
    add_terms(b, r, g, n);
}

KS_VECTORISED static void compare_dx(band *b, run r)
{
    double g[KS_RUN], n[KS_RUN], share = 1.0 / b->lines.length;
    read_gradient(b, r, g, n);
    const double *rstd = b->vectors[KS_NORM_RSTD].values;
    double sum = b->sums[r.line], second = b->second_sums[r.line];
    for (int64_t i = 0; r.across && i < r.count; i++)
        g[i] = rstd[i] * (g[i] - (b->sums[i] + n[i] * b->second_sums[i]) * share);
    for (int64_t i = 0; !r.across && i < r.count; i++)
        g[i] = rstd[i] * (g[i] - (sum + n[i] * second) * share);
    ks_compare_run(b->check, KS_NORM_DX, r.first, 1, r.count, g);
}

static void check_parameters(band *b)
{
    b->scaling = false;
    sum_lines(b, add_gradient);
    compare_lines(b, KS_NORM_DSHIFT, b->sums);
    compare_lines(b, KS_NORM_DSCALE, b->second_sums);
}

static void check_rows_dx(band *b)
{
    b->scaling = true;
    sum_lines(b, add_gradient);
    for_each_run(b, compare_dx);
}

/* A channel has one scale, so the sums for its parameters serve dX too. */
static void check_channel_gradients(band *b)
{
    double scales[KS_RUN];
    check_parameters(b);
    ks_read_run(b->check, KS_NORM_SCALE, b->range.first, 1, b->range.count, scales);
    for (int64_t i = 0; i < b->range.count; i++) {
        b->sums[i] *= scales[i];
        b->second_sums[i] *= scales[i];
    }
    b->scaling = true;
    for_each_run(b, compare_dx);
}

/* ---- Bands --------------------------------------------------------------------------------- */

typedef struct plan {
    ks_lines lines;
    int64_t width; /* lines in a band */
    void (*check)(band *b);
} plan;

static void check_band(ks_check *check, const void *context, int64_t piece, void *memory)
{
    const plan *p = context;
    band *b = memory;
    b->check = check;
    b->x = check->work->operands[0];
    b->lines = p->lines;
    b->range = ks_piece(p->lines.count, p->width, piece);
    clear(b, b->centres);
    p->check(b);
}

static ks_status check_bands(ks_check *check, ks_lines lines, void (*check_one)(band *b))
{
    int64_t share = ks_divide_up(lines.count, check->threads);
    int64_t width = lie_across(lines) ? ks_divide_up(share, LINE_SCALARS) * LINE_SCALARS
                                      : ks_min(share, ks_divide_up(BAND_SCALARS, lines.length));
    plan p = {lines, ks_min(width, KS_RUN), check_one};
    return ks_check_pieces(check, (ks_pieces){ks_divide_up(lines.count, p.width),
                                              3.0 * lines.count * lines.length, sizeof(band), &p,
                                              check_band});
}

ks_status ks_check_norm(ks_check *check)
{
    return check_bands(check, ks_normalised_lines(check->work->operands[KS_LAYER_NORM_X]),
                       check_centred);
}

ks_status ks_check_rms_norm(ks_check *check)
{
    return check_bands(check, ks_normalised_lines(check->work->operands[KS_RMS_NORM_X]), check_rms);
}

ks_status ks_check_norm_backward(ks_check *check)
{
    const ks_operand *x = check->work->operands[KS_NORM_X];
    if (x->axes > 2)
        return check_bands(check, ks_normalised_lines(x), check_channel_gradients);
    KS_TRY(check_bands(check, ks_normalised_lines(x), check_rows_dx));
    return check_bands(check, ks_lines_of(x, 1), check_parameters);
}
