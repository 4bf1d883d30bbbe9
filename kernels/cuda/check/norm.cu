/* The normalisations and their gradients, in f64, from sums over a piece of the lines at a time. */
#include "ops/norm.h"

#include "cuda/check/checker.cuh"

constexpr int64_t WARP_TERMS = 2048; /* that a warp sums */

/* All the scalars that share their place along one axis are a line. This is some of those lines. */
struct Lines {
    int64_t all, length;
    int64_t run; /* scalars of a line that lie side by side */
    int64_t first, count;

    Lines(const ks_operand &operand, int axis)
        : all(operand.dims[axis]), length(operand.count / all), run(operand.strides[axis]),
          first(0), count(all)
    {
    }

    __device__ int64_t line_at(int64_t index) const
    {
        return index / run % all;
    }

    /* Of a line that is counted from `first`. */
    __device__ int64_t index_of(int64_t line, int64_t term) const
    {
        return (term / run * all + first + line) * run + term % run;
    }

    /* Of the i-th of these lines' scalars, as they lie in memory. */
    __device__ int64_t index_of(int64_t i) const
    {
        return count == all ? i : (i / (count * run) * all + first) * run + i % (count * run);
    }
};

static Lines normalised_lines(const ks_operand &x)
{
    return {x, x.axes == 2 ? 0 : 1};
}

/* Calls work(lines, sums, more_sums) for each piece of the lines. */
template <typename F> static void in_pieces(Checker checker, Lines lines, F work)
{
    int64_t room = checker.room<double2>(2);
    double2 *sums = checker.take<double2>(room), *more_sums = checker.take<double2>(room);
    for (; lines.first < lines.all; lines.first += room) {
        lines.count = ks_min(room, lines.all - lines.first);
        work(lines, sums, more_sums);
    }
}

/* Sums terms_at(index, line) over each line. A warp goes along a line whose runs are long, and
 * otherwise across several, so that it reads neighbours. */
template <typename F>
static void sum_lines(const Checker &checker, Lines lines, double2 *sums, F terms_at)
{
    int lanes = WARP; /* on one line */
    while (lanes > lines.run && WARP / lanes < lines.count)
        lanes /= 2;
    int64_t span = WARP_TERMS / WARP * lanes, across = ks_divide_up(lines.count, WARP / lanes);
    checker.clear(sums, lines.count);
    checker.for_each_by_warp(
        across * ks_divide_up(lines.length, span), [=] __device__(int64_t i, int lane) {
            int64_t line = i % across * (WARP / lanes) + lane / lanes, start = i / across * span;
            int64_t end = line < lines.count ? min(start + span, lines.length) : 0;
            double2 own = {0, 0};
            for (int64_t term = start + lane % lanes; term < end; term += lanes) {
                double2 terms = terms_at(lines.index_of(line, term), line);
                own = {own.x + terms.x, own.y + terms.y};
            }
            own = {sum_of_lanes(own.x, lanes), sum_of_lanes(own.y, lanes)};
            if (lane % lanes == 0 && line < lines.count) {
                atomicAdd(&sums[line].x, own.x);
                atomicAdd(&sums[line].y, own.y);
            }
        });
}

/* Of the scalars, and of their squares. */
static void sum_powers(const Checker &checker, Scalars x, Lines lines, double2 *sums)
{
    sum_lines(checker, lines, sums, [=] __device__(int64_t index, int64_t) {
        double value = x[index];
        return double2{value, value * value};
    });
}

/* Holds an output that has a scalar for each line to one of the two sums. */
static void compare_sums(const Checker &checker, int output, Lines lines, const double2 *sums,
                         bool second)
{
    checker.compare(output, lines.count, [=] __device__(int64_t i) {
        return Expected{lines.first + i, second ? sums[i].y : sums[i].x};
    });
}

void compare_channel_sums(Checker checker, int input, int output)
{
    in_pieces(checker, {checker.operand(input), 1}, [&](Lines lines, double2 *sums, double2 *) {
        sum_powers(checker, checker.scalars(input), lines, sums);
        compare_sums(checker, output, lines, sums, false);
    });
}

/* Gives the mean and rstd of each line. The second pass is about the first one's mean. */
static void find_statistics(const Checker &checker, Lines lines, double2 *statistics, double2 *sums)
{
    Scalars x = checker.scalars(KS_LAYER_NORM_X);
    double share = 1.0 / lines.length;
    sum_powers(checker, x, lines, sums);
    sum_lines(checker, lines, statistics, [=] __device__(int64_t index, int64_t line) {
        double distance = x[index] - __dmul_rn(sums[line].x, share);
        return double2{distance, distance * distance};
    });
    checker.for_each(lines.count, [=] __device__(int64_t i) {
        double rest = statistics[i].x * share, variance = statistics[i].y * share - rest * rest;
        statistics[i] = {__dmul_rn(sums[i].x, share) + rest, 1 / sqrt(variance + KS_NORM_EPS)};
    });
}

static void compare_normalised(const Checker &checker, Lines lines, const double2 *statistics)
{
    Scalars x = checker.scalars(KS_LAYER_NORM_X), scale = checker.scalars(KS_LAYER_NORM_SCALE);
    Scalars shift = checker.scalars(KS_LAYER_NORM_SHIFT);
    Lines scaled(checker.operand(KS_LAYER_NORM_X), 1);
    checker.compare(KS_LAYER_NORM_Y, lines.count * lines.length, [=] __device__(int64_t i) {
        int64_t index = lines.index_of(i), feature = scaled.line_at(index);
        auto [mean, rstd] = statistics[lines.line_at(index) - lines.first];
        return Expected{index, (x[index] - mean) * rstd * scale[feature] + shift[feature]};
    });
}

ks_status check_norm(Checker &checker)
{
    Lines all = normalised_lines(checker.operand(KS_LAYER_NORM_X));
    in_pieces(checker, all, [&](Lines lines, double2 *statistics, double2 *sums) {
        find_statistics(checker, lines, statistics, sums);
        compare_normalised(checker, lines, statistics);
        if (checker.check->work->operand_count > KS_BATCH_NORM_MEAN) {
            compare_sums(checker, KS_BATCH_NORM_MEAN, lines, statistics, false);
            compare_sums(checker, KS_BATCH_NORM_RSTD, lines, statistics, true);
        }
    });
    return KS_OK;
}

static void compare_rms_normalised(const Checker &checker, Lines rows, const double2 *sums)
{
    Scalars x = checker.scalars(KS_RMS_NORM_X), scale = checker.scalars(KS_RMS_NORM_SCALE);
    double share = 1.0 / rows.length;
    checker.compare(KS_RMS_NORM_Y, rows.count * rows.length, [=] __device__(int64_t i) {
        int64_t index = rows.first * rows.length + i;
        double factor = rsqrt(sums[i / rows.length].y * share + KS_NORM_EPS);
        return Expected{index, x[index] * factor * scale[i % rows.length]};
    });
}

ks_status check_rms_norm(Checker &checker)
{
    in_pieces(checker, {checker.operand(KS_RMS_NORM_X), 0},
              [&](Lines rows, double2 *sums, double2 *) {
                  sum_powers(checker, checker.scalars(KS_RMS_NORM_X), rows, sums);
                  compare_rms_normalised(checker, rows, sums);
              });
    return KS_OK;
}

/* The inputs of a backward op, in the terms of ops/norm.h. */
struct Backward {
    Scalars dy, x, scale, mean, rstd;
    Lines normalised, scaled;

    __device__ double n(int64_t index) const
    {
        int64_t line = normalised.line_at(index);
        return (x[index] - mean[line]) * rstd[line];
    }

    __device__ double g(int64_t index) const
    {
        return dy[index] * scale[scaled.line_at(index)];
    }
};

static void compare_dx(const Checker &checker, Backward in, Lines lines, double2 *sums)
{
    sum_lines(checker, lines, sums, [=] __device__(int64_t index, int64_t) {
        double g = in.g(index);
        return double2{g, g * in.n(index)};
    });
    double share = 1.0 / lines.length;
    checker.compare(KS_NORM_DX, lines.count * lines.length, [=] __device__(int64_t i) {
        int64_t index = lines.index_of(i), line = lines.line_at(index);
        auto [of_g, of_g_n] = sums[line - lines.first];
        double centred = in.g(index) - (of_g + in.n(index) * of_g_n) * share;
        return Expected{index, in.rstd[line] * centred};
    });
}

static void compare_dscale_and_dshift(const Checker &checker, Backward in, Lines lines,
                                      double2 *sums)
{
    sum_lines(checker, lines, sums, [=] __device__(int64_t index, int64_t) {
        return double2{in.dy[index] * in.n(index), in.dy[index]};
    });
    compare_sums(checker, KS_NORM_DSCALE, lines, sums, false);
    compare_sums(checker, KS_NORM_DSHIFT, lines, sums, true);
}

ks_status check_norm_backward(Checker &checker)
{
    const ks_operand &x = checker.operand(KS_NORM_X);
    Backward in = {checker.scalars(KS_NORM_DY),
                   checker.scalars(KS_NORM_X),
                   checker.scalars(KS_NORM_SCALE),
                   checker.scalars(KS_NORM_MEAN),
                   checker.scalars(KS_NORM_RSTD),
                   normalised_lines(x),
                   {x, 1}};
    in_pieces(checker, in.normalised,
              [&](Lines lines, double2 *sums, double2 *) { compare_dx(checker, in, lines, sums); });
    in_pieces(checker, in.scaled, [&](Lines lines, double2 *sums, double2 *) {
        compare_dscale_and_dshift(checker, in, lines, sums);
    });
    return KS_OK;
}
