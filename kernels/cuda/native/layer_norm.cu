/* layer_norm and rms_norm `onepass`: chooses the kernel and the block for a type and a width. */
#include <algorithm>

#include "cuda/native/layer_norm_kernels.cuh"
#include "cuda/native/native.h"
#include "cuda/status.h"
#include "integers.h"

namespace
{

/* Of the 64 registers that a thread of the largest block has. */
constexpr int MAX_HELD_ELEMENTS = 32;

struct Plan {
    void (*kernel)(LayerNormCall);
    dim3 block;
    int access_bytes;
    bool reads_once;
    ks_layer_norm_shape shape;
    int64_t packs; /* in a row */
};

/* Short rows share a warp. A longer one gets the warps that give each thread `wanted_packs`, so
 * that enough loads are in flight to keep memory busy. */
dim3 block_for(int64_t packs, int wanted_packs)
{
    if (packs <= WARP_THREADS) {
        unsigned lanes = 1;
        while (lanes < packs)
            lanes *= 2;
        return {lanes, 256 / lanes};
    }
    int64_t warps = ks_divide_up(packs, int64_t{wanted_packs} * WARP_THREADS);
    if (warps == 1) /* a multiprocessor holds too few blocks to be filled by single warps */
        return {WARP_THREADS, 2};
    return (unsigned)std::min<int64_t>(warps * WARP_THREADS, MAX_BLOCK_THREADS);
}

/* Takes the first kernel that holds the row, of those with 1, 2, 3, 4, 8, 16 or 32 packs. */
template <bool Centred, typename T, int Width, int Held = 1> void choose_kernel(Plan *plan)
{
    if constexpr (Held * Width > MAX_HELD_ELEMENTS) {
        plan->kernel = normalise_wide_rows<Centred, T, Width>;
    } else if (plan->packs <= int64_t{Held} * plan->block.x) {
        plan->kernel = normalise_held_rows<Centred, T, Width, Held>;
        plan->reads_once = true;
    } else {
        choose_kernel<Centred, T, Width, (Held < 4 ? Held + 1 : 2 * Held)>(plan);
    }
}

template <bool Centred, typename T, int Width> Plan plan_with_packs(ks_layer_norm_shape shape)
{
    int64_t packs = shape.hidden / Width;
    Plan plan = {nullptr, block_for(packs, Width == 1 ? 16 : 4), sizeof(T) * Width, false, shape,
                 packs};
    choose_kernel<Centred, T, Width>(&plan);
    return plan;
}

/* Rows are aligned for the widest access only if their length is a multiple of it. */
template <bool Centred, typename T> Plan plan_with_type(ks_layer_norm_shape shape)
{
    constexpr int width = WIDEST_ACCESS_BYTES / sizeof(T);
    return shape.hidden % width == 0 ? plan_with_packs<Centred, T, width>(shape)
                                     : plan_with_packs<Centred, T, 1>(shape);
}

/* Without a kernel for any other type. */
template <bool Centred> Plan plan_for(const ks_problem *problem)
{
    ks_layer_norm_shape shape = ks_layer_norm_shape_of(problem);
    switch (problem->dtype) {
    case KS_F32:
        return plan_with_type<Centred, float>(shape);
    case KS_F16:
        return plan_with_type<Centred, __half>(shape);
    case KS_BF16:
        return plan_with_type<Centred, __nv_bfloat16>(shape);
    default:
        return {};
    }
}

template <bool Centred> ks_status supports(ks_task *task)
{
    Plan plan = plan_for<Centred>(task->problem);
    if (!plan.kernel)
        return ks_fail(&task->why, KS_UNSUPPORTED, "this kernel does only f32, f16 and bf16");
    int64_t max_rows = (int64_t)INT32_MAX * plan.block.y;
    if (plan.shape.rows > max_rows)
        return ks_fail(&task->why, KS_UNSUPPORTED, "a grid takes at most %lld rows of this width",
                       (long long)max_rows);
    return KS_OK;
}

template <bool Centred> ks_status prepare(ks_task *task, void *const *, void *)
{
    Plan *plan = new Plan(plan_for<Centred>(task->problem));
    task->state = plan;
    snprintf(task->algorithm.text, sizeof task->algorithm.text,
             "reads %s, %d-byte accesses, block %u threads x %u",
             plan->reads_once ? "once" : "twice", plan->access_bytes, plan->block.x, plan->block.y);
    return KS_OK;
}

template <bool Centred> ks_status run(ks_task *task, void *const *operands, void *stream)
{
    const Plan &plan = *(const Plan *)task->state;
    LayerNormCall call = {.x = operands[KS_LAYER_NORM_X],
                          .scale = operands[KS_LAYER_NORM_SCALE],
                          .shift = Centred ? operands[KS_LAYER_NORM_SHIFT] : nullptr,
                          .y = Centred ? operands[KS_LAYER_NORM_Y] : operands[KS_RMS_NORM_Y],
                          .rows = plan.shape.rows,
                          .packs = plan.packs,
                          .per_element = 1.0f / plan.shape.hidden};
    plan.kernel<<<ks_divide_up(call.rows, plan.block.y), plan.block, 0, (cudaStream_t)stream>>>(
        call);
    return cuda_status(cudaGetLastError(), &task->why);
}

void release(ks_task *task)
{
    delete (Plan *)task->state;
}

template <bool Centred> constexpr ks_impl onepass(const char *op) noexcept
{
    return {
        .name = "onepass",
        .op = op,
        .backend = "cuda",
        .help = "holds a row of up to 32768 in registers, and reads a wider one twice",
        .supports = supports<Centred>,
        .prepare = prepare<Centred>,
        .run = run<Centred>,
        .release = release,
    };
}

} // namespace

const ks_impl native_layer_norm = onepass<true>("layer_norm");
const ks_impl native_rms_norm = onepass<false>("rms_norm");
