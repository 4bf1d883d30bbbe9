#include "ops/product.h"

#include "ops/ops.h"

#define RUN 512  /* scalars of a line that a lone dot product makes at a time */
#define TILE 256 /* rows and columns that share their inputs */
#define STRIP 32 /* columns whose sums fit in registers */
#define SLAB 96  /* scalars of a line, so that a strip's fit in the first-level cache */

/* The largest of a billion outputs is under 7 times their RMS. */
#define PEAK_OVER_RMS 10.0

/* Rounding the inputs to TF32 costs a dot product 2.6e-4 of its RMS, whatever its length. */
#define BELOW_TF32_ERROR 2e-4

typedef struct tile {
    double left[TILE][SLAB];
    double right[TILE / STRIP][SLAB][STRIP];
    double sums[TILE][TILE];
    ks_place corner;
    int64_t rows, columns;
} tile;

/* Scalars `first` to `first + count` of a line. */
static void make_line(const ks_product *product, const ks_factor *factor, int64_t group,
                      int64_t line, int64_t first, int64_t count, double *values)
{
    int64_t tap = first / product->depth, within = first % product->depth;
    for (int64_t done = 0; done < count; tap++, within = 0) {
        int64_t length = ks_min(product->depth - within, count - done);
        int64_t start = factor->start(product->shape, group, line, tap);
        if (start == KS_PADDING)
            memset(values + done, 0, length * sizeof *values);
        else
            ks_spaced_inputs(factor->operand, start + within * factor->stride, factor->stride,
                             length, values + done);
        done += length;
    }
}

KS_VECTORISED static double one_element(const ks_product *product, ks_place place)
{
    int64_t length = product->taps * product->depth;
    double left[RUN], right[RUN], total = 0;
    for (int64_t first = 0; first < length; first += RUN) {
        int64_t count = ks_min(RUN, length - first);
        make_line(product, &product->left, place.group, place.row, first, count, left);
        make_line(product, &product->right, place.group, place.column, first, count, right);
        double sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int64_t i = 0; i < count; i++)
            sum += left[i] * right[i];
        total += sum;
    }
    return total;
}

static void make_slab(const ks_product *product, tile *t, int64_t first, int64_t count)
{
    for (int64_t row = 0; row < t->rows; row++)
        make_line(product, &product->left, t->corner.group, t->corner.row + row, first, count,
                  t->left[row]);
    for (int64_t column = 0; column < t->columns; column++) {
        double line[SLAB];
        make_line(product, &product->right, t->corner.group, t->corner.column + column, first,
                  count, line);
        for (int64_t i = 0; i < count; i++)
            t->right[column / STRIP][i][column % STRIP] = line[i];
    }
}

KS_VECTORISED static void add_slab(tile *t, int64_t count)
{
    typedef double four __attribute__((vector_size(32), aligned(8), may_alias));
    for (int64_t strip = 0; strip * STRIP < t->columns; strip++) {
        for (int64_t row = 0; row < t->rows; row++) {
            four sums[STRIP / 4] = {0};
            for (int64_t i = 0; i < count; i++)
                for (int j = 0; j < STRIP / 4; j++)
                    sums[j] += t->left[row][i] * ((const four *)t->right[strip][i])[j];
            for (int j = 0; j < STRIP / 4; j++)
                ((four *)&t->sums[row][strip * STRIP])[j] += sums[j];
        }
    }
}

static int64_t index_in_tile(const ks_product *product, const tile *t, int64_t row, int64_t column)
{
    ks_place place = {t->corner.group, t->corner.row + row, t->corner.column + column};
    return product->index_of(product->shape, place);
}

/* Writes those of the tile's elements that lie in the range of `count` indices from `first`. */
static void one_tile(const ks_product *product, tile *t, int64_t first, int64_t count,
                     double *expected)
{
    t->rows = ks_min(TILE, product->rows - t->corner.row);
    t->columns = ks_min(TILE, product->columns - t->corner.column);
    if (index_in_tile(product, t, 0, 0) >= first + count ||
        index_in_tile(product, t, t->rows - 1, t->columns - 1) < first)
        return;
    memset(t->sums, 0, t->rows * sizeof t->sums[0]);
    int64_t length = product->taps * product->depth;
    for (int64_t done = 0; done < length; done += SLAB) {
        make_slab(product, t, done, ks_min(SLAB, length - done));
        add_slab(t, ks_min(SLAB, length - done));
    }
    for (int64_t row = 0; row < t->rows; row++) {
        for (int64_t column = 0; column < t->columns; column++) {
            int64_t at = index_in_tile(product, t, row, column) - first;
            if (at >= 0 && at < count)
                expected[at] = t->sums[row][column];
        }
    }
}

static ks_status whole_range(const ks_product *product, int64_t first, int64_t count,
                             double *expected, ks_message *why)
{
    tile *t = calloc(1, sizeof *t);
    if (!t)
        return ks_fail(why, KS_OOM, "no memory for the reference");
    ks_place *at = &t->corner;
    for (at->group = 0; at->group < product->groups; at->group++)
        for (at->row = 0; at->row < product->rows; at->row += TILE)
            for (at->column = 0; at->column < product->columns; at->column += TILE)
                one_tile(product, t, first, count, expected);
    free(t);
    return KS_OK;
}

ks_status ks_product_reference(const ks_product *product, const int64_t *indices, int64_t count,
                               double *expected, ks_message *why)
{
    bool gapless = count >= TILE;
    for (int64_t i = 1; gapless && i < count; i++)
        gapless = indices[i] == indices[0] + i;
    if (gapless)
        return whole_range(product, indices[0], count, expected, why);
    for (int64_t i = 0; i < count; i++)
        expected[i] = one_element(product, product->place_of(product->shape, indices[i]));
    return KS_OK;
}

/* Rounding errors add like a random walk. Added one by one, the worst case, the largest error of
 * many sums is about 3 sqrt(length) roundoffs. */
static double summation_tolerance(ks_dtype dtype, double length, int roundings)
{
    double walk = sqrt(length) * ks_roundoff(dtype);
    double generous = 8 * walk + roundings * PEAK_OVER_RMS * ks_roundoff(dtype);
    return fmin(generous, fmax(BELOW_TF32_ERROR, 4 * walk));
}

/* Tensor cores truncate as they accumulate, so their error grows with the length itself. For fp8
 * they keep about 14 bits. */
static double truncation_tolerance(ks_dtype dtype, double length)
{
    return length * 0x1p-25 + (dtype == KS_FP8 ? fmin(length * 0x1p-18, 0x1p-4) : 0);
}

double ks_dot_tolerance(ks_dtype dtype, double length, int roundings)
{
    if (dtype == KS_INT8)
        return 0;
    if (dtype == KS_F64 || dtype == KS_F32)
        return summation_tolerance(dtype, length, roundings);
    if (dtype == KS_TF32) /* it rounds the two inputs instead of the output */
        roundings = 2;
    double rounding = roundings * PEAK_OVER_RMS * ks_roundoff(ks_product_dtype(dtype));
    return fmin(KS_MAX_TOLERANCE, rounding + summation_tolerance(KS_F32, length, 0) +
                                      truncation_tolerance(dtype, length));
}
