/* Every kind is treated as a forward complex transform. A real signal gets zeros, and an inverse is
 * conjugated before and after. A half spectrum's inner points count twice, for their mirror images.
 * Each output is summed directly, in no memory. */
#include "ops/fft.h"

#include "ops/ops.h"
#include "ops/roots.h"

#define TOGETHER 48 /* outputs of one transform that share a reading of it */
#define RUN 256

typedef struct transform {
    const ks_operand *input;
    bool real_input, real_output, inverse;
    int64_t extents[3];
    int64_t stored[3]; /* those of the input, whose last may be halved */
    int64_t outputs;   /* scalars of one transform */
    int64_t member;    /* of the batch */

    int along; /* the longest axis, which the sums run along */
    ks_roots roots[3];
    double cosines[TOGETHER][RUN], sines[TOGETHER][RUN];
} transform;

typedef struct run {
    int64_t count;
    double real[RUN], imaginary[RUN];
} run;

/* The next RUN points from `start` along `axis`, or as many as are left. */
static void read_run(const transform *t, const int64_t start[3], int axis, run *r)
{
    const int64_t *stored = t->stored;
    int64_t strides[3] = {stored[1] * stored[2], stored[2], 1};
    int64_t first =
        (t->member * stored[0] + start[0]) * strides[0] + start[1] * strides[1] + start[2];
    r->count = ks_min(RUN, stored[axis] - start[axis]);
    if (t->real_input) {
        ks_spaced_inputs(t->input, first, strides[axis], r->count, r->real);
        memset(r->imaginary, 0, r->count * sizeof *r->imaginary);
    } else {
        ks_spaced_inputs(t->input, 2 * first, 2 * strides[axis], r->count, r->real);
        ks_spaced_inputs(t->input, 2 * first + 1, 2 * strides[axis], r->count, r->imaginary);
    }
    for (int64_t i = 0; t->inverse && i < r->count; i++)
        r->imaginary[i] = -r->imaginary[i];
    for (int64_t i = 0; t->real_output && i < r->count; i++) {
        int64_t column = start[2] + (axis == 2 ? i : 0);
        if (column != 0 && 2 * column != t->extents[2]) {
            r->real[i] *= 2;
            r->imaginary[i] *= 2;
        }
    }
}

/* Moves to the next run along `axis`; false after the last. */
static bool next_run(const transform *t, int64_t at[3], int axis)
{
    for (int i = 0; i < 3; i++) {
        int a = (axis + 3 - i) % 3;
        at[a] += i == 0 ? RUN : 1;
        if (at[a] < t->stored[a])
            return true;
        at[a] = 0;
    }
    return false;
}

static void frequency_of(const transform *t, int64_t index, int64_t frequency[3])
{
    int64_t point = index % t->outputs / (t->real_output ? 1 : 2);
    int64_t last = t->real_input ? t->extents[2] / 2 + 1 : t->extents[2];
    frequency[0] = point / last / t->extents[1];
    frequency[1] = point / last % t->extents[1];
    frequency[2] = point % last;
}

static double scalar_of(const transform *t, int64_t index, double complex value)
{
    if (t->real_output || index % 2 == 0)
        return creal(value);
    return t->inverse ? -cimag(value) : cimag(value);
}

static void tabulate_roots(transform *t, int64_t output, int64_t frequency)
{
    const ks_roots *roots = &t->roots[t->along];
    for (int64_t i = 0, power = 0; i < ks_min(RUN, roots->order); i++) {
        double complex root = ks_root(roots, power);
        t->cosines[output][i] = creal(root);
        t->sines[output][i] = cimag(root);
        power += frequency - (power + frequency >= roots->order ? roots->order : 0);
    }
}

KS_VECTORISED static double complex rotated_sum(const run *r, const double *cosines,
                                                const double *sines)
{
    double real = 0, imaginary = 0;
#pragma omp simd reduction(+ : real, imaginary)
    for (int64_t i = 0; i < r->count; i++) {
        real += r->real[i] * cosines[i] - r->imaginary[i] * sines[i];
        imaginary += r->real[i] * sines[i] + r->imaginary[i] * cosines[i];
    }
    return real + imaginary * I;
}

/* The sums are compensated, or a long transform's would be less exact than an f64 library's. */
static void sum_directly(transform *t, const int64_t *indices, int64_t count, double *expected)
{
    int64_t frequencies[TOGETHER][3], at[3] = {0};
    double lost[TOGETHER];
    for (int64_t i = 0; i < count; i++) {
        frequency_of(t, indices[i], frequencies[i]);
        tabulate_roots(t, i, frequencies[i][t->along]);
        expected[i] = lost[i] = 0;
    }
    do {
        run r;
        read_run(t, at, t->along, &r);
        for (int64_t i = 0; i < count; i++) {
            double complex part = rotated_sum(&r, t->cosines[i], t->sines[i]);
            for (int axis = 0; axis < 3; axis++)
                if (at[axis])
                    part *= ks_root_of_product(&t->roots[axis], frequencies[i][axis], at[axis]);
            double term = scalar_of(t, indices[i], part) + lost[i], sum = expected[i] + term;
            lost[i] = term - (sum - expected[i]);
            expected[i] = sum;
        }
    } while (next_run(t, at, t->along));
}

static bool transform_batch(transform *t, const int64_t *indices, int64_t count, double *expected)
{
    for (int axis = 0; axis < 3; axis++) {
        if (!ks_roots_init(&t->roots[axis], t->extents[axis]))
            return false;
        if (t->stored[axis] > t->stored[t->along])
            t->along = axis;
    }
    for (int64_t first = 0, end = 0; first < count; first = end) {
        t->member = indices[first] / t->outputs;
        while (end < ks_min(count, first + TOGETHER) && indices[end] < (t->member + 1) * t->outputs)
            end++;
        sum_directly(t, indices + first, end - first, expected + first);
    }
    return true;
}

ks_status ks_fft_reference(const ks_problem *problem, const ks_work *work, const int64_t *indices,
                           int64_t count, double *expected, ks_message *why)
{
    const ks_operand *input = work->operands[KS_FFT_INPUT], *output = work->operands[KS_FFT_OUTPUT];
    transform *t = calloc(1, sizeof *t);
    if (!t)
        return ks_fail(why, KS_OOM, "no memory for the reference");
    t->input = input;
    t->real_input = !input->is_complex;
    t->real_output = !output->is_complex;
    t->inverse = ks_fft_shape_of(problem).inverse;
    t->outputs = output->strides[0];
    ks_fft_three_axes(problem, t->extents);
    memcpy(t->stored, t->extents, sizeof t->stored);
    t->stored[2] = t->real_output ? t->extents[2] / 2 + 1 : t->extents[2];
    bool done = transform_batch(t, indices, count, expected);
    for (int axis = 0; axis < 3; axis++)
        ks_roots_clear(&t->roots[axis]);
    free(t);
    return done ? KS_OK : ks_fail(why, KS_OOM, "no memory for the reference");
}
