/* fft `row` and `packed`. They share their passes, and differ in radix and in rows a block. */
#include <algorithm>

#include "cuda/native/fft_team.cuh"
#include "cuda/native/native.h"
#include "cuda/status.h"
#include "ops/fft.h"

namespace
{

constexpr int MIN_N = 2, MAX_N = 2048;
constexpr int64_t MAX_GRID_BLOCKS = INT32_MAX;

struct Layout {
    int points;        /* that a thread holds */
    int row_threads;   /* blockDim.x; those past n / points have nothing to do */
    int rows_in_block; /* blockDim.y */
};

constexpr Layout row_layout(int n)
{
    constexpr int block_threads = 256;
    return {std::max(2, n / block_threads), block_threads, 1};
}

/* Few points a thread keep a small batch quick and a short row's accesses contiguous; more points
 * save passes. These did best over all batches on an H100. From n = 1024 a row fills its block:
 * adding a second was slower for small batches and no faster for large ones. */
constexpr Layout packed_layout(int n)
{
    constexpr int block_threads = 128;
    int points = n <= 8 ? 2 : n <= 256 ? 4 : n <= 1024 ? 8 : 16;
    return {points, n / points, block_threads / (n / points)};
}

template <int N, int Points, int RowThreads, int Rows>
__global__ void transform_rows(const float2 *__restrict__ input, float2 *__restrict__ output,
                               int64_t batch, float sign)
{
    using Team = FftTeam<N, Points>;
    __shared__ float2 shared[Rows][Team::SHARED_POINTS];
    unsigned slot = Rows > 1 ? threadIdx.y : 0;
    int64_t row = (int64_t)blockIdx.x * Rows + slot;
    if (row >= batch || (RowThreads > Team::THREADS && threadIdx.x >= Team::THREADS))
        return;
    Team{threadIdx.x, shared[slot]}.transform(input + row * N, output + row * N, sign);
}

struct Plan {
    void (*kernel)(const float2 *, float2 *, int64_t, float);
    Layout layout;
    ks_fft_shape shape;
};

template <Layout (*LayoutOf)(int), int N = MIN_N> Plan plan_for(const ks_fft_shape &shape)
{
    if constexpr (N < MAX_N)
        if (shape.points > N)
            return plan_for<LayoutOf, 2 * N>(shape);
    constexpr Layout layout = LayoutOf(N);
    return {transform_rows<N, layout.points, layout.row_threads, layout.rows_in_block>, layout,
            shape};
}

ks_status supports(ks_task *task)
{
    ks_fft_shape shape = ks_fft_shape_of(task->problem);
    int64_t n = shape.points;
    if (task->problem->dtype != KS_F32)
        return ks_fail(&task->why, KS_UNSUPPORTED, "this kernel does only f32");
    if (shape.kind != KS_FFT_C2C)
        return ks_fail(&task->why, KS_UNSUPPORTED, "this kernel does only c2c transforms");
    if (shape.rank != 1)
        return ks_fail(&task->why, KS_UNSUPPORTED, "this kernel does only 1-D transforms");
    if (n < MIN_N || n > MAX_N || (n & (n - 1)) != 0)
        return ks_fail(&task->why, KS_UNSUPPORTED, "n must be a power of two from %d to %d", MIN_N,
                       MAX_N);
    return KS_OK;
}

template <Layout (*LayoutOf)(int)> ks_status prepare(ks_task *task, void *const *, void *)
{
    Plan *plan = new Plan(plan_for<LayoutOf>(ks_fft_shape_of(task->problem)));
    task->state = plan;
    snprintf(task->algorithm.text, sizeof task->algorithm.text, "radix %d, block %d threads x %d",
             plan->layout.points, plan->layout.row_threads, plan->layout.rows_in_block);
    return KS_OK;
}

ks_status run(ks_task *task, void *const *operands, void *stream)
{
    const auto &[kernel, layout, shape] = *(const Plan *)task->state;
    const dim3 block(layout.row_threads, layout.rows_in_block);
    const int64_t grid_rows = MAX_GRID_BLOCKS * block.y;
    for (int64_t first = 0; first < shape.batch; first += grid_rows) {
        int64_t rows = std::min(grid_rows, shape.batch - first);
        kernel<<<(rows + block.y - 1) / block.y, block, 0, (cudaStream_t)stream>>>(
            (const float2 *)operands[KS_FFT_INPUT] + first * shape.points,
            (float2 *)operands[KS_FFT_OUTPUT] + first * shape.points, rows,
            shape.inverse ? -1.0f : 1.0f);
    }
    return cuda_status(cudaGetLastError(), &task->why);
}

void release(ks_task *task)
{
    delete (Plan *)task->state;
}

} // namespace

const ks_impl native_fft_row = {
    .name = "row",
    .op = "fft",
    .backend = "cuda",
    .help = "one 256-thread block a row; 1-D c2c f32, powers of two up to 2048",
    .supports = supports,
    .prepare = prepare<row_layout>,
    .run = run,
    .release = release,
};

const ks_impl native_fft_packed = {
    .name = "packed",
    .op = "fft",
    .backend = "cuda",
    .help = "as many rows as fill a block; 1-D c2c f32, powers of two up to 2048",
    .supports = supports,
    .prepare = prepare<packed_layout>,
    .run = run,
    .release = release,
};
