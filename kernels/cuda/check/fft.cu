/* Fourier transforms in f64, of a piece of the batch at a time: Stockham's passes, and Bluestein's
 * convolution for a length with a large prime factor. Real signals go as complex ones. */
#include "ops/fft.h"

#include "cuda/check/checker.cuh"

constexpr int64_t LARGEST_RADIX = 127;

/* A pass reads `now`, and writes what is `now` after it. */
struct Buffers {
    double2 *now, *next;

    void flip()
    {
        std::swap(now, next);
    }
};

/* Points as [outer][length][inner], to be transformed along the middle. */
struct Signals {
    int64_t outer, length, inner;

    int64_t count() const
    {
        return outer * length * inner;
    }
};

static __device__ double2 times(double2 a, double2 b)
{
    return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
}

/* exp(2 pi i part / whole) */
static __device__ double2 turn(int64_t part, int64_t whole)
{
    double2 point;
    sincospi(2.0 * part / whole, &point.y, &point.x);
    return point;
}

/* 0 if there is none that is small enough. */
static int64_t radix_of(int64_t length)
{
    if (length % 4 == 0)
        return 4;
    for (int64_t radix = 2; radix <= LARGEST_RADIX; radix++)
        if (length % radix == 0)
            return radix;
    return 0;
}

/* The length itself, or that of Bluestein's convolution. */
static int64_t padded_length(int64_t length)
{
    int64_t rest = length, padded = 1;
    while (radix_of(rest))
        rest /= radix_of(rest);
    while (padded < 2 * length - 1)
        padded *= 2;
    return rest == 1 ? length : padded;
}

/* Each pass joins `radix` transforms of `done` points into one. */
static void run_passes(const Checker &checker, Buffers &buffers, Signals s, int sign)
{
    for (int64_t done = 1, radix = 0; done < s.length; done *= radix, buffers.flip()) {
        radix = radix_of(s.length / done);
        int64_t joined = done * radix, gap = s.length / radix * s.inner;
        checker.for_each(s.count(), [=] __device__(int64_t i) {
            int64_t point = i / s.inner % s.length, step = point % joined;
            const double2 *term =
                buffers.now + i + (point / joined * done + point % done - point) * s.inner;
            double2 sum = *term;
            for (int64_t r = 1, part = step; r < radix; r++) {
                double2 turned = times(term[r * gap], turn(sign * part, joined));
                sum = {sum.x + turned.x, sum.y + turned.y};
                part += part + step < joined ? step : step - joined;
            }
            buffers.next[i] = sum;
        });
    }
}

/* exp(sign pi i point^2 / length) */
static __device__ double2 chirp(int64_t point, int64_t length, int sign)
{
    return turn(sign * (int64_t)((uint64_t)point * point % (2 * length)), 2 * length);
}

/* Multiplies by the chirp, and pads or cuts each signal from `from` points to `to`. */
static void apply_chirp(const Checker &checker, Buffers &buffers, Signals s, int64_t from,
                        int64_t to, int sign)
{
    checker.for_each(s.outer * to * s.inner, [=] __device__(int64_t i) {
        int64_t point = i / s.inner % to, outer = i / s.inner / to;
        const double2 *source = buffers.now + (outer * from + point) * s.inner + i % s.inner;
        buffers.next[i] =
            point < s.length ? times(*source, chirp(point, s.length, sign)) : double2{0, 0};
    });
    buffers.flip();
}

static void convolve(const Checker &checker, Buffers &buffers, Buffers filter, Signals s, int sign)
{
    Signals padded = {s.outer, padded_length(s.length), s.inner};
    checker.for_each(padded.length, [=] __device__(int64_t i) {
        int64_t point = min(i, padded.length - i);
        double2 scale = {point < s.length ? 1.0 / padded.length : 0, 0};
        filter.now[i] = times(chirp(point, s.length, -sign), scale);
    });
    run_passes(checker, filter, {1, padded.length, 1}, -1);
    apply_chirp(checker, buffers, s, s.length, padded.length, sign);
    run_passes(checker, buffers, padded, -1);
    checker.for_each(padded.count(), [=] __device__(int64_t i) {
        buffers.now[i] = times(buffers.now[i], filter.now[i / s.inner % padded.length]);
    });
    run_passes(checker, buffers, padded, 1);
    apply_chirp(checker, buffers, s, padded.length, s.length, sign);
}

/* The shape, with the transform's axes at the end of three. */
struct Transform {
    ks_fft_kind kind;
    int64_t extents[3], points, half;

    explicit Transform(const ks_fft_shape &shape)
        : kind(shape.kind), extents{1, 1, 1}, points(shape.points)
    {
        std::copy_n(shape.extents, shape.rank, extents + 3 - shape.rank);
        half = extents[2] / 2 + 1;
    }

    /* Point `i` of all the signals. A half spectrum stands for its mirror image too. */
    __device__ double2 input(Scalars in, int64_t i) const
    {
        if (kind != KS_FFT_C2R)
            return kind == KS_FFT_R2C ? double2{in[i], 0} : double2{in[2 * i], in[2 * i + 1]};
        int64_t column = i % extents[2], line = i / extents[2];
        bool is_mirrored = column >= half;
        if (is_mirrored) {
            int64_t plane = line / extents[1] % extents[0], row = line % extents[1];
            line += ((extents[0] - plane) % extents[0] - plane) * extents[1] +
                    (extents[1] - row) % extents[1] - row;
            column = extents[2] - column;
        }
        int64_t at = 2 * (line * half + column);
        return {in[at], is_mirrored ? -in[at + 1] : in[at + 1]};
    }

    /* Scalar `i` of the output, from whole complex results. */
    __device__ double output(const double2 *results, int64_t i) const
    {
        if (kind == KS_FFT_C2R)
            return results[i].x;
        int64_t point = kind == KS_FFT_C2C ? i / 2 : i / 2 / half * extents[2] + i / 2 % half;
        return i % 2 ? results[point].y : results[point].x;
    }
};

static void check_signals(const Checker &checker, const ks_fft_shape &shape, int64_t first,
                          int64_t count, Buffers buffers, Buffers filter)
{
    Transform transform(shape);
    Scalars in = checker.scalars(KS_FFT_INPUT);
    checker.for_each(count * shape.points, [=] __device__(int64_t i) {
        buffers.now[i] = transform.input(in, first * transform.points + i);
    });
    Signals signals = {count, 1, shape.points};
    for (int64_t extent : transform.extents) {
        signals = {signals.outer * signals.length, extent, signals.inner / extent};
        if (padded_length(extent) == extent)
            run_passes(checker, buffers, signals, shape.inverse ? 1 : -1);
        else
            convolve(checker, buffers, filter, signals, shape.inverse ? 1 : -1);
    }
    int64_t scalars = checker.operand(KS_FFT_OUTPUT).count / shape.batch;
    checker.compare(KS_FFT_OUTPUT, count * scalars, [=] __device__(int64_t i) {
        return Expected{first * scalars + i, transform.output(buffers.now, i)};
    });
}

ks_status check_fft(Checker &checker)
{
    ks_fft_shape shape = ks_fft_shape_of(checker.check->problem);
    int64_t signal_room = shape.points, filter_room = 0; /* in each of two buffers */
    for (int64_t extent : shape.extents) {
        // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): an extent is at least 1
        int64_t lines = shape.points / extent, padded = padded_length(extent);
        signal_room = std::max(signal_room, lines * padded);
        filter_room = std::max(filter_room, padded == extent ? 0 : padded);
    }
    KS_TRY(checker.reserve<double2>(2, signal_room + filter_room));
    int64_t most = (checker.room<double2>(2) - filter_room) / signal_room;
    Buffers buffers = {checker.take<double2>(most * signal_room),
                       checker.take<double2>(most * signal_room)};
    Buffers filter = {checker.take<double2>(filter_room), checker.take<double2>(filter_room)};
    for (int64_t first = 0; first < shape.batch; first += most)
        check_signals(checker, shape, first, ks_min(most, shape.batch - first), buffers, filter);
    return KS_OK;
}
