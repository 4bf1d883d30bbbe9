#include "ops/spmv.h"

#include "ops/ops.h"

#define MOST_POINTS 729 /* of a stencil: a cube of 9 */
#define RUN 512         /* entries that the reference makes at a time */

static const ks_param params[] = {
    {"rows", "rows and columns of the matrix", KS_INT, .required = true, .min = 1},
    {"per_row", "entries in each row", KS_INT, .fallback = {27}, .min = 1},
    {"pattern", "the nearest points of a periodic 3-D grid, or columns drawn at random", KS_CHOICE,
     .choices = KS_NAMES("grid", "random")},
    {0},
};

static int64_t cube(int64_t side)
{
    return side * side * side;
}

/* Of the smallest cube about a point that holds the stencil. */
static int64_t stencil_width(int64_t points)
{
    int64_t width = 1;
    while (cube(width) < points)
        width += 2;
    return width;
}

/* How far a row's columns lie from its diagonal, ascending. The grid is the largest cube that the
 * rows fill, and each of its lines continues in the next, so that any number of rows will do. */
static void find_stencil(const ks_spmv_shape *s, int64_t *offsets)
{
    int64_t width = stencil_width(s->per_row), side = llround(cbrt((double)s->rows));
    side -= cube(side) > s->rows;
    bool chosen[MOST_POINTS] = {0};
    int64_t all[MOST_POINTS];
    for (int64_t distance = 0, left = s->per_row; left > 0; distance++) {
        for (int64_t i = 0; i < cube(width) && left > 0; i++) {
            int64_t x = i % width - width / 2, y = i / width % width - width / 2,
                    z = i / width / width - width / 2;
            all[i] = x + side * (y + side * z);
            if (x * x + y * y + z * z == distance) {
                chosen[i] = true;
                left--;
            }
        }
    }
    for (int64_t i = 0; i < cube(width); i++)
        if (chosen[i])
            *offsets++ = all[i];
}

/* The columns that wrap around the matrix's edge come out of turn. */
static int64_t lowest_point(const ks_spmv_shape *s, const int64_t *offsets, int64_t row)
{
    int64_t edge = row + offsets[0] < 0 ? 0 : s->rows, point = 0;
    if (row + offsets[s->per_row - 1] < edge)
        return 0;
    while (row + offsets[point] < edge)
        point++;
    return point;
}

static void grid_columns(const ks_spmv_shape *s, const int64_t *offsets, int64_t first,
                         int64_t count, double *columns)
{
    for (int64_t row = first / s->per_row, k = first % s->per_row; count > 0; row++, k = 0) {
        for (int64_t lowest = lowest_point(s, offsets, row); k < s->per_row && count > 0;
             k++, count--) {
            int64_t column = row + offsets[lowest + k - (lowest + k < s->per_row ? 0 : s->per_row)];
            *columns++ = (double)(column + (column < 0         ? s->rows
                                            : column < s->rows ? 0
                                                               : -s->rows));
        }
    }
}

/* A row has one entry in each of `per_row` bands of columns, so none comes twice. */
static void random_columns(const ks_spmv_shape *s, uint64_t seed, int64_t first, int64_t count,
                           double *columns)
{
    int64_t narrow = s->rows / s->per_row, wide_bands = s->rows % s->per_row;
    for (int64_t i = 0, k = first % s->per_row; i < count; i++, k = k + 1 < s->per_row ? k + 1 : 0)
        columns[i] = (double)(k * narrow + ks_min(k, wide_bands) +
                              ks_draw_below(seed, first + i, narrow + (k < wide_bands)));
}

static void generate_columns(const ks_problem *problem, const ks_operand *operand, int64_t first,
                             int64_t count, double *values)
{
    ks_spmv_shape s = ks_spmv_shape_of(problem);
    if (s.pattern == KS_SPMV_RANDOM) {
        random_columns(&s, operand->seed, first, count, values);
        return;
    }
    int64_t offsets[MOST_POINTS] = {0};
    find_stencil(&s, offsets);
    grid_columns(&s, offsets, first, count, values);
}

static void generate_starts(const ks_problem *problem, const ks_operand *operand, int64_t first,
                            int64_t count, double *values)
{
    int64_t per_row = ks_spmv_shape_of(problem).per_row;
    for (int64_t i = 0; i < count; i++)
        values[i] = (double)((first + i) * per_row);
}

static ks_status require_room(const ks_spmv_shape *s, ks_message *why)
{
    bool is_grid = s->pattern == KS_SPMV_GRID;
    if (is_grid && s->per_row > MOST_POINTS)
        return ks_fail(why, KS_UNSUPPORTED,
                       "a stencil has at most %d points; pattern=random has any number",
                       MOST_POINTS);
    int64_t least_rows = is_grid ? cube(stencil_width(s->per_row)) : s->per_row;
    if (s->rows < least_rows)
        return ks_fail(why, KS_UNSUPPORTED, "per_row=%lld needs at least %lld rows",
                       (long long)s->per_row, (long long)least_rows);
    if (s->entries > INT32_MAX)
        return ks_fail(why, KS_UNSUPPORTED, "rows times per_row is past the indices' 32 bits");
    return KS_OK;
}

static ks_status describe(const ks_problem *problem, ks_work *work, ks_message *why)
{
    static const char *const axis_names[] = {"row"};
    KS_TRY(ks_require_dtype(problem, KS_WIDE_FLOATS, why));
    ks_spmv_shape s = ks_spmv_shape_of(problem);
    KS_TRY(require_room(&s, why));
    ks_add_tensor(work, KS_WEIGHT, KS_INT32, KS_DIMS(s.rows + 1), NULL)->generate = generate_starts;
    ks_add_tensor(work, KS_WEIGHT, KS_INT32, KS_DIMS(s.entries), NULL)->generate = generate_columns;
    ks_add_tensor(work, KS_WEIGHT, problem->dtype, KS_DIMS(s.entries), NULL);
    ks_add_tensor(work, KS_ACTIVATION, problem->dtype, KS_DIMS(s.rows), NULL);
    ks_name_axes(ks_add_tensor(work, KS_OUTPUT, problem->dtype, KS_DIMS(s.rows), NULL), axis_names);
    work->flop_count = 2.0 * s.entries;
    work->byte_count = ks_operands_bytes(work);
    work->expected_rms = sqrt(s.per_row) * KS_INPUT_RMS * KS_INPUT_RMS;
    work->tolerance = ks_dot_tolerance(problem->dtype, s.per_row, 1);
    work->reference_cost = 3.0 * s.per_row + MOST_POINTS;
    return KS_OK;
}

static ks_status reference(const ks_problem *problem, const ks_work *work, const int64_t *indices,
                           int64_t count, double *expected, ks_message *why)
{
    int64_t per_row = ks_spmv_shape_of(problem).per_row;
    for (int64_t i = 0; i < count; i++) {
        expected[i] = 0;
        for (int64_t done = 0; done < per_row; done += RUN) {
            double columns[RUN];
            int64_t first = indices[i] * per_row + done, length = ks_min(RUN, per_row - done);
            generate_columns(problem, work->operands[KS_SPMV_COLUMNS], first, length, columns);
            for (int64_t k = 0; k < length; k++)
                expected[i] += ks_input(work->operands[KS_SPMV_VALUES], first + k) *
                               ks_input(work->operands[KS_SPMV_X], (int64_t)columns[k]);
        }
    }
    return KS_OK;
}

const ks_op ks_spmv_op = {
    .name = "spmv",
    .help = "a sparse matrix in CSR times a vector",
    .tier = 1,
    .params = params,
    .describe = describe,
    .reference = reference,
    .check = ks_check_spmv,
};
