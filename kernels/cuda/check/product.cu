/* The ops whose outputs are dot products. Checksums screen the output at a sixteenth of the work.
 * They accuse nothing: the blocks that they doubt are computed element by element. */
#include "cuda/check/matrices.cuh"
#include "ops/conv2d.h"
#include "ops/matmul_bias_relu.h"

constexpr int64_t MOST_COLUMNS = 2048;     /* of a piece's sums */
constexpr int64_t FEWEST_SCREENED = 129;   /* columns; fewer are one tile either way */
constexpr int64_t MOST_SUSPECTS = 1 << 14; /* past that, the whole product is quicker */

/* The output has a row for each line of `left`, and a column for each of `right`. Its own view has
 * those as its lines and terms. The columns are a plain axis. */
struct Product {
    Matrices left, right, out;
    int output;
    Scalars bias; /* by group and column; its buffer may be null */
    bool relu;

    __device__ double bias_of(int64_t group, int64_t column, int64_t columns) const
    {
        return bias.buffer ? bias[group * columns + column] : 0;
    }
};

/* The columns from `first` up to `end`, `step` apart. */
struct Suspect {
    int64_t group, row, first, step, end;
};

struct Suspects {
    Suspect *list;
    unsigned long long *count; /* of all, listed or not */
};

/* The part of a product that makes these rows and columns. */
static Product piece_of(const Product &whole, int64_t group, int64_t groups, int64_t row,
                        int64_t rows, int64_t column, int64_t columns)
{
    Product piece = whole;
    piece.left = whole.left.part(group, groups, row, rows);
    piece.right = whole.right.part(group, groups, column, columns);
    piece.out = whole.out.part(group, groups, row, rows);
    piece.out.terms = whole.out.terms.part(column, columns);
    return piece;
}

/* Calls use(piece, sums) for each piece. */
template <typename Real, typename F>
static void multiply_in_pieces(Checker checker, const Product &whole, bool checksums, F use)
{
    int64_t room = checker.room<Real>(2);
    Multiplier<Real> multiplier = {checker, checker.take<Real>(room), room};
    Real *sums = checker.take<Real>(room);
    const Matrices &out = whole.out;
    int64_t columns = ks_min(out.terms.count, MOST_COLUMNS * (checksums ? BLOCK_LINES / 2 : 1));
    int64_t width = checksums ? 2 * blocks_of(columns) : columns;
    int64_t rows = ks_min(out.lines.count, room / width);
    int64_t groups = std::clamp<int64_t>(room / width / std::max(rows, whole.left.terms.count), 1,
                                         out.groups.count);
    for (int64_t group = 0; group < out.groups.count; group += groups) {
        for (int64_t column = 0; column < out.terms.count; column += columns) {
            for (int64_t row = 0; row < out.lines.count; row += rows) {
                Product piece = piece_of(whole, group, groups, row, rows, column, columns);
                checker.clear(sums, groups * rows * width);
                multiplier.add_product(piece.left, piece.right, sums, checksums);
                use(piece, sums);
            }
        }
    }
}

template <typename Real>
static void compare_piece(const Checker &checker, Product piece, int64_t columns, const Real *sums)
{
    checker.compare(piece.output, piece.out.count(), [=] __device__(int64_t i) {
        const Matrices &out = piece.out;
        int64_t group = out.groups.first + i / out.terms.count / out.lines.count;
        double sum = sums[i] + piece.bias_of(group, out.terms.first + i % out.terms.count, columns);
        return Expected{out.index_of(i), piece.relu ? fmax(sum, 0.0) : sum};
    });
}

template <typename T, typename Real>
static __global__ void screen(Product piece, int64_t columns, const Real *sums, Checksum checksum,
                              double allowed_error, Suspects suspects)
{
    const Matrices &out = piece.out;
    int64_t rows = out.lines.count, blocks = blocks_of(out.terms.count);
    int64_t stride = out.terms.strides[0], first = out.terms.first;
    for (int64_t i = first_index(); i < out.groups.count * rows * blocks; i += grid_threads()) {
        int64_t group = i / (rows * blocks), own = i % (rows * blocks);
        int64_t row = stride == 1 ? own / blocks : own % rows;
        int64_t block = stride == 1 ? own % blocks : own / rows;
        const T *got = (const T *)out.scalars.buffer + out.index_of(group, row, 0);
        const Real *expected = sums + (group * rows + row) * 2 * blocks + block;
        Real real = -expected[0], imag = -expected[blocks];
        group += out.groups.first;
        auto got_at = [=](int64_t column) { return (Real)Wide<T>(got[column * stride]); };
        checksum.add(block, out.terms.count, got_at, real, imag);
        auto bias_at = [&](int64_t column) {
            return -piece.bias_of(group, first + column, columns);
        };
        if (piece.bias.buffer)
            checksum.add(block, out.terms.count, bias_at, real, imag);
        if (hypot(real, imag) <= (Real)allowed_error || __ldcg(suspects.count) > MOST_SUSPECTS)
            continue;
        unsigned long long place = atomicAdd(suspects.count, 1ULL);
        if (place < MOST_SUSPECTS)
            suspects.list[place] = {group, out.lines.first + row, first + block, blocks,
                                    first + out.terms.count};
    }
}

static void compare_suspects(Checker checker, Product whole, const Suspect *list, int64_t count)
{
    Expected *expected = checker.take<Expected>(count * BLOCK_LINES);
    checker.for_each_by_warp(count * BLOCK_LINES, [=] __device__(int64_t i, int lane) {
        const Matrices &left = whole.left, &right = whole.right;
        Suspect at = list[i / BLOCK_LINES];
        int64_t column = at.first + i % BLOCK_LINES * at.step;
        if (column >= at.end) {
            expected[i] = {-1, 0};
            return;
        }
        double sum = 0;
        for (int64_t term = lane; term < left.terms.count; term += WARP) {
            int64_t index = left.index_of(at.group, at.row, term);
            if (index >= 0)
                sum += left.scalars[index] * right.scalars[right.index_of(at.group, column, term)];
        }
        expected[i] = {whole.out.index_of(at.group, at.row, column),
                       sum_of_lanes(sum) + whole.bias_of(at.group, column, right.lines.count)};
    });
    checker.compare(whole.output, count * BLOCK_LINES,
                    [=] __device__(int64_t i) { return expected[i]; });
}

/* `done` if all is right. Else the whole product must count the bad elements, since those that are
 * barely so may hide in a checksum. */
template <typename Real>
static ks_status try_checksums(Checker checker, const Product &whole, bool *done)
{
    static const Checksum checksum;
    Suspects suspects = {checker.take<Suspect>(MOST_SUSPECTS), checker.take<unsigned long long>(1)};
    checker.clear(suspects.count, 1);
    double allowed_error = checker.check->comparisons[whole.output].allowed_error;
    multiply_in_pieces<Real>(checker, whole, true, [&](const Product &piece, const Real *sums) {
        unsigned blocks = blocks_for(piece.out.count() / BLOCK_LINES);
        with_type(piece.out.scalars.dtype, [&](auto element) {
            screen<decltype(element)><<<blocks, BLOCK_THREADS, 0, checker.stream>>>(
                piece, whole.out.terms.count, sums, checksum, allowed_error, suspects);
        });
    });
    unsigned long long count = 0;
    KS_TRY(checker.fetch(&count, suspects.count, 1));
    *done = count == 0;
    if (count == 0 || count > MOST_SUSPECTS)
        return KS_OK;
    compare_suspects(checker, whole, suspects.list, (int64_t)count);
    Tally *tally = checker.tallies + whole.output;
    KS_TRY(checker.fetch(&count, &tally->bad_count, 1));
    *done = count == 0;
    if (!*done)
        checker.clear(tally, 1);
    return KS_OK;
}

template <typename Real> static ks_status check_in(const Checker &checker, const Product &whole)
{
    bool done = false;
    if (!checker.check->exact && !whole.relu && whole.out.terms.count >= FEWEST_SCREENED)
        KS_TRY(try_checksums<Real>(checker, whole, &done));
    if (!done)
        multiply_in_pieces<Real>(checker, whole, false,
                                 [&](const Product &piece, const Real *sums) {
                                     compare_piece(checker, piece, whole.out.terms.count, sums);
                                 });
    return KS_OK;
}

static ks_status check_product(const Checker &checker, const Product &whole)
{
    return checker.is_narrow() ? check_in<float>(checker, whole) : check_in<double>(checker, whole);
}

/* By rows and columns. A linear layer's operands have no axis for the batch. */
static Matrices matrices_of(const Checker &checker, int index)
{
    const ks_operand &operand = checker.operand(index);
    auto axis = [&](int i) { return Axis::plain(operand.dims[i], operand.strides[i]); };
    int axes = operand.axes - operand.is_complex;
    Matrices matrices = {checker.scalars(index), axes == 3 ? axis(0) : Axis::plain(1, 0),
                         axis(axes - 2), axis(axes - 1)};
    Axis &columns = matrices.terms;
    if (operand.is_complex) /* each part is a column */
        columns = columns.strides[0] == 2
                      ? Axis::plain(2 * columns.count, 1)
                      : Axis{0, 2 * columns.count, 1, 2, {columns.strides[0], 0, 1}};
    return matrices;
}

/* A complex product is a real one, where each row of B is followed by that row times i. */
static ks_status make_real(Checker &checker, Matrices *b)
{
    Matrices given = *b;
    ks_dtype dtype = given.scalars.dtype;
    int64_t rows = 2 * given.lines.count, columns = given.terms.count;
    KS_TRY(pool_alloc(checker.pool, 2 * given.count() * ks_dtype_bytes(dtype), &checker.pooled,
                      &checker.check->why));
    void *real = checker.pooled;
    checker.for_each(2 * given.count(), [=] __device__(int64_t i) {
        int64_t row = i / columns % rows, column = i % columns;
        double value =
            given.scalars[given.index_of(i / columns / rows, row / 2, column ^ (row % 2))];
        ks_store(dtype, real, i, row % 2 > column % 2 ? -value : value);
    });
    *b = dense_matrices((const char *)real, given.groups.count, rows, columns);
    b->scalars.dtype = dtype;
    return KS_OK;
}

/* The checksums go along the longer side. */
ks_status check_matmul(Checker &checker)
{
    Matrices a = matrices_of(checker, KS_MATMUL_A), c = matrices_of(checker, KS_MATMUL_C);
    Matrices b = matrices_of(checker, KS_MATMUL_B);
    KS_TRY(checker.operand(KS_MATMUL_B).is_complex ? make_real(checker, &b) : KS_OK);
    b = b.transposed();
    return check_product(checker, a.lines.count > b.lines.count
                                      ? Product{b, a, c.transposed(), KS_MATMUL_C}
                                      : Product{a, b, c, KS_MATMUL_C});
}

ks_status check_matmul_bias_relu(Checker &checker)
{
    return check_product(checker, {matrices_of(checker, KS_LINEAR_X),
                                   matrices_of(checker, KS_LINEAR_W).transposed(),
                                   matrices_of(checker, KS_LINEAR_Y), KS_LINEAR_Y,
                                   checker.scalars(KS_LINEAR_BIAS), true});
}

/* Images or filters, with the groups along one of their first two axes. Its lines go along
 * `line_axis`, which is one of those, and its terms through the other one and the pixels. */
static Matrices by_channel(const Checker &checker, int index, int group_axis, int line_axis)
{
    const ks_operand &operand = checker.operand(index);
    const int64_t *strides = operand.strides;
    int64_t groups = ks_conv2d_shape_of(checker.check->problem).groups;
    int64_t dims[] = {operand.dims[0], operand.dims[1], operand.dims[2], operand.dims[3]};
    dims[group_axis] /= groups;
    int other = 1 - line_axis;
    return {checker.scalars(index),
            Axis::plain(groups, dims[group_axis] * strides[group_axis]),
            Axis::plain(dims[line_axis], strides[line_axis]),
            {0,
             dims[other] * dims[2] * dims[3],
             dims[2],
             dims[3],
             {strides[other], strides[2], strides[3]}}};
}

/* The patches of X that meet each pixel of Y; or, going `backward`, those of Y for each of X. */
static Matrices patches_of(const Checker &checker, int index, bool backward)
{
    ks_conv2d_shape s = ks_conv2d_shape_of(checker.check->problem);
    const int64_t *dims = checker.operand(index).dims, *strides = checker.operand(index).strides;
    int64_t channels = dims[1] / s.groups, sign = backward ? -1 : 1;
    int64_t height = backward ? s.height : s.out_height, width = backward ? s.width : s.out_width;
    Axis pixels = {0, s.batch * height * width, height, width, {strides[0]}};
    pixels.y_step = backward ? 1 : s.stride_h;
    pixels.x_step = backward ? 1 : s.stride_w;
    Axis taps = {0, channels * s.kernel_h * s.kernel_w, s.kernel_h, s.kernel_w, {strides[1]}};
    taps.y_step = sign * s.dilation_h;
    taps.x_step = sign * s.dilation_w;
    return {checker.scalars(index),
            Axis::plain(s.groups, channels * strides[1]),
            pixels,
            taps,
            true,
            {-sign * s.pad_h, backward ? s.stride_h : 1, dims[2], strides[2]},
            {-sign * s.pad_w, backward ? s.stride_w : 1, dims[3], strides[3]}};
}

ks_status check_conv2d(Checker &checker)
{
    ks_conv2d_shape s = ks_conv2d_shape_of(checker.check->problem);
    return check_product(checker, {patches_of(checker, KS_CONV2D_X, false),
                                   by_channel(checker, KS_CONV2D_W, 0, 0),
                                   by_channel(checker, s.y_operand, 1, 1).transposed(), s.y_operand,
                                   s.bias ? checker.scalars(KS_CONV2D_BIAS) : Scalars{}});
}

ks_status check_conv2d_backward_data(Checker &checker)
{
    return check_product(checker, {patches_of(checker, KS_CONV2D_DATA_DY, true),
                                   by_channel(checker, KS_CONV2D_DATA_W, 0, 1),
                                   by_channel(checker, KS_CONV2D_DATA_DX, 1, 1).transposed(),
                                   KS_CONV2D_DATA_DX});
}

ks_status check_conv2d_backward_weights(Checker &checker)
{
    if (ks_conv2d_shape_of(checker.check->problem).bias)
        compare_channel_sums(checker, KS_CONV2D_WEIGHTS_DY, KS_CONV2D_WEIGHTS_DBIAS);
    return check_product(checker, {patches_of(checker, KS_CONV2D_WEIGHTS_X, false).transposed(),
                                   by_channel(checker, KS_CONV2D_WEIGHTS_DY, 1, 1),
                                   by_channel(checker, KS_CONV2D_WEIGHTS_DW, 0, 0).transposed(),
                                   KS_CONV2D_WEIGHTS_DW});
}
