#include "cuda/check/matrices.cuh"

/* A block of threads makes a tile of the sums, a slab of terms at a time. */
constexpr int TILE_ROWS = 64, TILE_COLUMNS = 128, SLAB = 16;
constexpr int OWN_ROWS = 4, OWN_COLUMNS = 8, RUN = 4; /* a thread's columns are in two runs */
constexpr int OWN_LEFT = TILE_ROWS * SLAB / BLOCK_THREADS;
constexpr int OWN_RIGHT = TILE_COLUMNS * SLAB / BLOCK_THREADS;
constexpr int ACROSS = TILE_COLUMNS / OWN_COLUMNS; /* threads */

/* Where there are fewer tiles than this, several blocks share the terms of each. */
constexpr int ENOUGH_BLOCKS = 1024, FEWEST_SHARED_TERMS = 128;

/* Makes `packed` dense, by group, term and column. */
template <typename T, typename Real>
static __global__ void pack(Matrices right, bool checksums, Checksum checksum, Real *packed)
{
    const T *values = (const T *)right.scalars.buffer;
    int64_t terms = right.terms.count, lines = right.lines.count, stride = right.lines.strides[0];
    int64_t items = checksums ? blocks_of(lines) : lines;
    for (int64_t i = first_index(); i < right.groups.count * terms * items; i += grid_threads()) {
        int64_t group = i / (terms * items), own = i % (terms * items);
        int64_t term = stride == 1 ? own / items : own % terms;
        int64_t item = stride == 1 ? own % items : own / terms;
        Real *row = packed + (group * terms + term) * items * (checksums ? 2 : 1);
        const T *start = values + right.index_of(group, checksums ? 0 : item, term);
        if (!checksums) {
            row[item] = Wide<T>(*start);
            continue;
        }
        Real real = 0, imag = 0;
        checksum.add(
            item, lines, [=](int64_t line) { return (Real)Wide<T>(start[line * stride]); }, real,
            imag);
        row[item] = real;
        row[items + item] = imag;
    }
}

template <typename Real> struct Slabs {
    alignas(16) Real left[SLAB][TILE_ROWS + RUN]; /* the gap spreads writes over the banks */
    alignas(16) Real right[SLAB][TILE_COLUMNS];
    Position rows[TILE_ROWS];
};

/* A thread's part in one tile. */
template <typename T, typename Real> struct Tile {
    const Matrices &left;
    const Real *packed; /* of the group, from the tile's first column on */
    int64_t width, start;
    int rows, columns;
    Slabs<Real> &slabs;
    T next_left[OWN_LEFT];
    bool is_zero[OWN_LEFT];
    Real next_right[OWN_RIGHT];
    Real sums[OWN_ROWS][OWN_COLUMNS];

    /* Neighbouring threads read along whichever axis is the nearer in memory. */
    __device__ int2 row_and_term(int i) const
    {
        int own = i * BLOCK_THREADS + (int)threadIdx.x;
        return left.terms.strides[0] == 1 ? int2{own / SLAB, own % SLAB}
                                          : int2{own % TILE_ROWS, own / TILE_ROWS};
    }

    /* Every load is made, from some valid place, and is not used before share(): so none waits for
     * another. Zeros on the left make the right's strays harmless. */
    __device__ void load(int64_t first, int count)
    {
        bool is_plain = !left.has_images && left.terms.is_plain();
        int64_t indices[OWN_LEFT], step = left.terms.strides[0];
#pragma unroll
        for (int i = 0; i < OWN_LEFT; i++) {
            auto [row, term] = row_and_term(i);
            indices[i] = start + slabs.rows[row].offset + (left.terms.first + first + term) * step;
        }
#pragma unroll
        for (int i = 0; i < OWN_LEFT; i++) {
            auto [row, term] = row_and_term(i);
            if (!is_plain)
                indices[i] = left.index_at(start, slabs.rows[row], left.terms[first + term]);
            is_zero[i] = row >= rows || term >= count || indices[i] < 0;
        }
#pragma unroll
        for (int i = 0; i < OWN_LEFT; i++)
            next_left[i] = ((const T *)left.scalars.buffer)[is_zero[i] ? 0 : indices[i]];
        const Real *column =
            packed + first * width + min((int)threadIdx.x % TILE_COLUMNS, columns - 1);
#pragma unroll
        for (int i = 0; i < OWN_RIGHT; i++)
            next_right[i] = column[min(right_term(i), count - 1) * width];
    }

    __device__ static int right_term(int i)
    {
        return (int)threadIdx.x / TILE_COLUMNS * OWN_RIGHT + i;
    }

    __device__ void share() const
    {
        __syncthreads();
#pragma unroll
        for (int i = 0; i < OWN_LEFT; i++)
            slabs.left[row_and_term(i).y][row_and_term(i).x] =
                is_zero[i] ? 0 : Wide<T>(next_left[i]);
#pragma unroll
        for (int i = 0; i < OWN_RIGHT; i++)
            slabs.right[right_term(i)][threadIdx.x % TILE_COLUMNS] = next_right[i];
        __syncthreads();
    }

    __device__ static int row_of(int i)
    {
        return (int)threadIdx.x / ACROSS * OWN_ROWS + i;
    }

    __device__ static int column_of(int j)
    {
        return (j / RUN * ACROSS + (int)threadIdx.x % ACROSS) * RUN + j % RUN;
    }

    __device__ void add_slab()
    {
        if (row_of(0) >= rows)
            return;
#pragma unroll
        for (int term = 0; term < SLAB; term++)
#pragma unroll
            for (int i = 0; i < OWN_ROWS; i++)
#pragma unroll
                for (int j = 0; j < OWN_COLUMNS; j++)
                    sums[i][j] += slabs.left[term][row_of(i)] * slabs.right[term][column_of(j)];
    }

    __device__ void add_to(Real *corner) const
    {
#pragma unroll
        for (int i = 0; i < OWN_ROWS; i++)
#pragma unroll
            for (int j = 0; j < OWN_COLUMNS; j++)
                if (row_of(i) < rows && column_of(j) < columns)
                    atomicAdd(corner + row_of(i) * width + column_of(j), sums[i][j]);
    }
};

template <typename T, typename Real>
static __global__ void __launch_bounds__(BLOCK_THREADS, sizeof(Real) == 4 ? 2 : 1)
    multiply_tiles(const Matrices left, const Real *packed, int64_t width, int64_t shared_terms,
                   Real *sums)
{
    __shared__ Slabs<Real> slabs;
    int64_t height = left.lines.count, terms = left.terms.count;
    int64_t across = (width + TILE_COLUMNS - 1) / TILE_COLUMNS;
    int64_t down = (height + TILE_ROWS - 1) / TILE_ROWS, group = blockIdx.x / across / down;
    int64_t row = blockIdx.x / across % down * TILE_ROWS;
    int64_t column = blockIdx.x % across * TILE_COLUMNS;
    Tile<T, Real> tile = {left,
                          packed + group * terms * width + column,
                          width,
                          left.groups[group].offset,
                          (int)min(height - row, (int64_t)TILE_ROWS),
                          (int)min(width - column, (int64_t)TILE_COLUMNS),
                          slabs};
    if (threadIdx.x < TILE_ROWS)
        slabs.rows[threadIdx.x] = left.lines[row + threadIdx.x];
    __syncthreads();
    int64_t first = blockIdx.y * shared_terms, end = min(first + shared_terms, terms);
    for (int64_t next = first; next < end + SLAB; next += SLAB) {
        if (next > first)
            tile.share();
        if (next < end)
            tile.load(next, (int)min(end - next, (int64_t)SLAB));
        if (next > first)
            tile.add_slab();
    }
    tile.add_to(sums + (group * height + row) * width + column);
}

template <typename Real>
void Multiplier<Real>::add_product(Matrices left, Matrices right, Real *sums, bool checksums) const
{
    static const Checksum checksum;
    const Axis left_terms = left.terms, right_terms = right.terms;
    int64_t items = checksums ? blocks_of(right.lines.count) : right.lines.count;
    int64_t groups = left.groups.count, width = checksums ? 2 * items : items;
    int64_t most = packed_room / (groups * width);
    int64_t tiles =
        groups * ks_divide_up(left.lines.count, TILE_ROWS) * ks_divide_up(width, TILE_COLUMNS);
    for (int64_t first = 0; first < left_terms.count; first += most) {
        left.terms = left_terms.part(first, most);
        right.terms = right_terms.part(first, most);
        int64_t terms = left.terms.count;
        int64_t slabs = ks_divide_up(terms, SLAB * ks_divide_up(ENOUGH_BLOCKS, tiles));
        int64_t shared_terms = std::max<int64_t>(slabs * SLAB, FEWEST_SHARED_TERMS);
        dim3 blocks(tiles, ks_divide_up(terms, shared_terms));
        with_type(right.scalars.dtype, [&](auto element) {
            pack<decltype(element)>
                <<<blocks_for(groups * terms * items), BLOCK_THREADS, 0, checker.stream>>>(
                    right, checksums, checksum, packed);
        });
        with_type(left.scalars.dtype, [&](auto element) {
            multiply_tiles<decltype(element)><<<blocks, BLOCK_THREADS, 0, checker.stream>>>(
                left, packed, width, shared_terms, sums);
        });
    }
}

template struct Multiplier<float>;
template struct Multiplier<double>;
