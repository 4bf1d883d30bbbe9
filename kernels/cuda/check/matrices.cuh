/* Operands seen as batches of matrices, and their products. Convolutions and attention are such
 * products, given the right view. */
#pragma once

#include "cuda/check/checker.cuh"

/* What a position on an axis adds to a scalar's index, and to its coordinates in an image. */
struct Position {
    int64_t offset, y, x;
};

/* Runs through three nested counters, such as image, row and column; or through part of them. */
struct Axis {
    int64_t first, count;
    int64_t height, width; /* of the inner two */
    int64_t strides[3];
    int64_t y_step, x_step;

    static Axis plain(int64_t count, int64_t stride)
    {
        return {0, count, 1, 1, {stride, 0, 0}, 0, 0};
    }

    /* The `most` positions from `start` on, or as many as are left. */
    Axis part(int64_t start, int64_t most) const
    {
        Axis part = *this;
        part.first += start;
        part.count = ks_min(most, count - start);
        return part;
    }

    __device__ bool is_plain() const
    {
        return height == 1 && width == 1;
    }

    __device__ Position operator[](int64_t i) const
    {
        i += first;
        if (is_plain())
            return {i * strides[0], 0, 0};
        int64_t outer = i / width / height, y = i / width % height, x = i % width;
        return {outer * strides[0] + y * strides[1] + x * strides[2], y * y_step, x * x_step};
    }
};

/* One direction of a padded image, whose pixels may lie `spacing` apart with zeros between. */
struct ImageAxis {
    int64_t origin, spacing, extent, stride;

    /* Negative at a zero. */
    __device__ int64_t offset_at(int64_t coordinate) const
    {
        coordinate += origin;
        if (coordinate < 0 || (spacing > 1 && coordinate % spacing))
            return -1;
        coordinate = spacing > 1 ? coordinate / spacing : coordinate;
        return coordinate < extent ? coordinate * stride : -1;
    }
};

/* A product takes each line of its left factor with each line of its right, and sums over terms. */
struct Matrices {
    Scalars scalars;
    Axis groups, lines, terms;
    bool has_images = false; /* only a left factor may */
    ImageAxis y = {}, x = {};

    Matrices transposed() const
    {
        return {scalars, groups, terms, lines, has_images, y, x};
    }

    Matrices part(int64_t group, int64_t most_groups, int64_t line, int64_t most_lines) const
    {
        Matrices part = *this;
        part.groups = groups.part(group, most_groups);
        part.lines = lines.part(line, most_lines);
        return part;
    }

    /* Negative in the padding. */
    __device__ int64_t index_at(int64_t start, Position line, Position term) const
    {
        int64_t index = start + line.offset + term.offset;
        if (!has_images)
            return index;
        int64_t down = y.offset_at(line.y + term.y), across = x.offset_at(line.x + term.x);
        return down < 0 || across < 0 ? -1 : index + down + across;
    }

    __device__ int64_t index_of(int64_t group, int64_t line, int64_t term) const
    {
        return index_at(groups[group].offset, lines[line], terms[term]);
    }

    /* Of the i-th scalar, counted by group, line and term. */
    __device__ int64_t index_of(int64_t i) const
    {
        int64_t line = i / terms.count;
        return index_of(line / lines.count, line % lines.count, i % terms.count);
    }

    int64_t count() const
    {
        return groups.count * lines.count * terms.count;
    }
};

template <typename Real>
Matrices dense_matrices(const Real *values, int64_t groups, int64_t lines, int64_t terms)
{
    return {{values, sizeof(Real) == 8 ? KS_F64 : KS_F32},
            Axis::plain(groups, lines * terms),
            Axis::plain(lines, terms),
            Axis::plain(terms, 1)};
}

/* A checksum stands for a block of this many lines. They are spread evenly over all the lines, so
 * that neighbours, which tend to go wrong together, fall into different blocks. */
constexpr int BLOCK_LINES = 32;

__host__ __device__ inline int64_t blocks_of(int64_t lines)
{
    return (lines + BLOCK_LINES - 1) / BLOCK_LINES;
}

/* A checksum is complex, and each line has its own weight on the unit circle. So one error shows
 * at its full size, and several must cancel in two directions at once. */
struct Checksum {
    float2 weights[BLOCK_LINES];

    /* They are multiples of 1/64, which keeps sums of integers exact. They leave a quarter of the
     * circle out, or an error that all lines share would cancel. */
    Checksum()
    {
        for (int i = 0; i < BLOCK_LINES; i++) {
            double angle = 1.5 * M_PI * (13 * i % BLOCK_LINES) / BLOCK_LINES;
            weights[i] = {(float)(round(64 * cos(angle)) / 64),
                          (float)(round(64 * sin(angle)) / 64)};
        }
    }

    template <typename Real, typename F>
    __device__ void add(int64_t block, int64_t lines, F value_of_line, Real &real, Real &imag) const
    {
        int64_t blocks = blocks_of(lines);
        Real values[BLOCK_LINES]; /* all are loaded, and at once */
#pragma unroll
        for (int i = 0; i < BLOCK_LINES; i++)
            values[i] = value_of_line(min(block + i * blocks, lines - 1));
#pragma unroll
        for (int i = 0; i < BLOCK_LINES; i++) {
            Real value = block + i * blocks < lines ? values[i] : 0;
            real += weights[i].x * value;
            imag += weights[i].y * value;
        }
    }
};

template <typename Real> struct Multiplier {
    const Checker &checker;
    Real *packed;        /* for pieces of the right factor */
    int64_t packed_room; /* at least its groups times the columns of the sums */

    /* Adds to `sums`, which are dense: a row for each line of `left`, and a column for each of
     * `right`. With `checksums`, the columns are the real parts of those lines' checksums and then
     * the imaginary parts; those lines must be a plain axis. */
    void add_product(Matrices left, Matrices right, Real *sums, bool checksums = false) const;

    void multiply(const Matrices &left, const Matrices &right, Real *sums) const
    {
        checker.clear(sums, left.groups.count * left.lines.count * right.lines.count);
        add_product(left, right, sums);
    }
};

/* Holds the part of `output` that `view` shows to dense values of the same shape. */
template <typename Real>
void compare_matrices(const Checker &checker, int output, Matrices view, const Real *values)
{
    checker.compare(output, view.count(), [=] __device__(int64_t i) {
        return Expected{view.index_of(i), values[i]};
    });
}
