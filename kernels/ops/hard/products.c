/* Dot products. In a 16-bit type, the rounding of a long one is larger than any of its terms. */
#include "ops/conv2d.h"
#include "ops/fft.h"
#include "ops/hard/peaks.h"
#include "ops/matmul_bias_relu.h"

#define MARGIN 1.5         /* of a lost term over the allowed error */
#define MANY 16            /* random numbers, of which one is surely large */
#define SMALL_WEIGHT 0.02  /* that should still show, where there are rows to spare */
#define SPARSE_LENGTH 1024 /* adding a zero loses nothing, so sparse sums err as ones this long */

/* Each scalar of `input` meets `columns` random ones. Sums that differ only in where they start
 * come in runs of `rows`, `stride` scalars apart. */
typedef struct sums {
    ks_operand *input, *output;
    int64_t rows, stride, columns;
    int64_t steps; /* the product of the strides and dilations within a sum */
    int roundings;
} sums;

static double terms_of(const ks_operand *output)
{
    return round(pow(output->expected_rms / (KS_INPUT_RMS * KS_INPUT_RMS), 2));
}

static double sparse_tolerance(const ks_problem *problem, const sums *s)
{
    if (ks_roundoff(problem->dtype) <= ks_roundoff(KS_F32))
        return s->output->tolerance;
    return fmin(s->output->tolerance,
                ks_dot_tolerance(problem->dtype, SPARSE_LENGTH, s->roundings));
}

/* At which a lost term shows that is `size` times the terms' RMS. */
static double least_period(double terms, double tolerance, double size)
{
    return terms * pow(MARGIN * tolerance / size, 2);
}

static bool harden_sums(const ks_problem *problem, ks_work *work, sums s, int call)
{
    double terms = terms_of(s.output), tolerance = sparse_tolerance(problem, &s);
    double weight = s.columns / (s.columns + 3.0);
    double least = least_period(terms, tolerance, weight / KS_INPUT_RMS);
    if (least_period(terms, s.output->tolerance, weight / KS_INPUT_RMS) > 1)
        least = fmax(least, 2);
    if (s.columns < MANY) {
        double ample = least_period(terms, tolerance, SMALL_WEIGHT / KS_INPUT_RMS);
        least = fmax(least, fmin(ample, fmin(s.rows / 2.0, terms)));
    }
    if (least <= 1 && s.rows >= MANY) /* the timed inputs show it */
        return false;
    int64_t period = ks_coprime(least, 1, ks_times(s.input->count, s.steps));
    if (call >= ks_calls_to_cover(work, period, s.rows))
        return false;
    ks_add_peaks(s.input, period, KS_SPARSE_PEAK, true);
    ks_move_peaks(s.input, s.rows, s.stride, call);
    s.output->expected_rms *= ks_sparse_rms_factor(terms, period);
    s.output->tolerance = period > 1 ? tolerance : s.output->tolerance;
    return true;
}

bool ks_harden_matmul(const ks_problem *problem, ks_work *work, int call)
{
    int roundings = work->operand_count > KS_LINEAR_Y ? 2 : 1; /* a bias adds one */

    ks_operand *a = work->operands[KS_MATMUL_A], *c = work->operands[work->operand_count - 1];
    int row = a->axes - 2 - a->is_complex;
    sums s = {a, c, a->dims[row], a->strides[row], c->dims[row + 1], 1, roundings};
    return harden_sums(problem, work, s, call);
}

/* Takes the longest of three runs: of the images, and of the rows and columns that are given. */
static sums window_sums(const ks_conv2d_shape *c, ks_operand *input, ks_operand *output,
                        const int64_t runs[2], const int64_t steps[2])
{
    sums s = {input,
              output,
              c->batch,
              input->strides[0],
              output->dims[1] / c->groups,
              ks_times(c->stride_h * c->stride_w, c->dilation_h * c->dilation_w),
              2};
    for (int i = 0; i < 2; i++) {
        if (runs[i] > s.rows) {
            s.rows = runs[i];
            s.stride = input->strides[2 + i] * steps[i];
        }
    }
    return s;
}

static sums clear_of_padding(const ks_conv2d_shape *c, ks_operand *input, ks_operand *output,
                             const int64_t steps[2])
{
    int64_t runs[] = {c->out_height - 2 * ks_divide_up(c->pad_h, c->stride_h),
                      c->out_width - 2 * ks_divide_up(c->pad_w, c->stride_w)};
    return window_sums(c, input, output, runs, steps);
}

bool ks_harden_conv2d(const ks_problem *problem, ks_work *work, int call)
{
    ks_conv2d_shape c = ks_conv2d_shape_of(problem);
    sums s = clear_of_padding(&c, work->operands[KS_CONV2D_X], work->operands[c.y_operand],
                              (int64_t[]){c.stride_h, c.stride_w});
    return harden_sums(problem, work, s, call);
}

bool ks_harden_conv2d_data(const ks_problem *problem, ks_work *work, int call)
{
    ks_conv2d_shape c = ks_conv2d_shape_of(problem);
    sums s = clear_of_padding(&c, work->operands[KS_CONV2D_DATA_DY],
                              work->operands[KS_CONV2D_DATA_DX], (int64_t[]){1, 1});
    return harden_sums(problem, work, s, call);
}

/* These sums can have millions of terms, but both factors are activations. If X is sparse too,
 * with another period, each pair of channels takes terms of its own. */
bool ks_harden_conv2d_weights(const ks_problem *problem, ks_work *work, int call)
{
    ks_conv2d_shape c = ks_conv2d_shape_of(problem);
    ks_operand *x = work->operands[KS_CONV2D_WEIGHTS_X], *dy = work->operands[KS_CONV2D_WEIGHTS_DY];
    ks_operand *dw = work->operands[KS_CONV2D_WEIGHTS_DW];
    sums s = {dy, dw, c.out_channels / c.groups, dy->strides[1], dw->count / dw->dims[0], 1, 2};
    double terms = terms_of(dw), tolerance = sparse_tolerance(problem, &s);
    double least = least_period(terms, tolerance, 0.75); /* only one element shows the loss */
    int64_t steps = ks_times(x->count, c.stride_h * c.stride_w);
    int64_t x_period = ks_coprime(fmin(dw->dims[1], least / s.rows), -1, steps);
    if (x_period < MANY / 2) {
        if (!harden_sums(problem, work, s, call))
            return false;
    } else {
        int64_t period = ks_coprime(least / x_period, 1, ks_times(dy->count, x_period));
        if (call >= ks_calls_to_cover(work, period, s.rows))
            return false;
        ks_add_peaks(x, x_period, KS_SPARSE_PEAK, true);
        ks_add_peaks(dy, period, KS_SPARSE_PEAK, true);
        ks_move_peaks(dy, s.rows, s.stride, call);
        dw->expected_rms *= ks_sparse_rms_factor(terms, period) *
                            ks_sparse_rms_factor(ceil(terms / period), x_period);
        dw->tolerance = tolerance;
    }
    if (c.bias)
        work->operands[KS_CONV2D_WEIGHTS_DBIAS]->expected_rms *=
            ks_sparse_rms_factor((double)dy->count / c.out_channels, dy->pattern.period);
    return true;
}

/* One call only: to check a transform costs much more than to make it. */
bool ks_harden_fft(const ks_problem *problem, ks_work *work, int call)
{
    ks_operand *input = work->operands[KS_FFT_INPUT], *output = work->operands[KS_FFT_OUTPUT];
    double terms = (double)input->count / input->dims[0];
    double least = least_period(terms, output->tolerance, sqrt(2));
    if (call > 0 || least <= 1 || input->hermitian[2])
        return false;
    ks_add_peaks(input, ks_coprime(least, 1, input->count), KS_SPARSE_PEAK, true);
    output->expected_rms *= ks_sparse_rms_factor(terms, input->pattern.period);
    return true;
}
