/* attention and its backward by cuDNN's C++ frontend, which spells them out as the graphs of dozens
 * of operations that cuDNN's fused kernels match. Each kernel is compiled on the spot. */
#include "ops/attention.h"

#include <cudnn_frontend.h>

#include "cuda/cudnn/library.h"

namespace
{

namespace fe = cudnn_frontend;
using Tensor = std::shared_ptr<fe::graph::Tensor_attributes>;

/* A tensor's id is its operand's position plus one. These two are no operands. */
enum { ID_QUERY_COUNTS = KS_MAX_OPERANDS + 1, ID_KEY_COUNTS };

constexpr int64_t BACKWARD_TILE = 128;

struct Plan {
    cudnnHandle_t handle = nullptr;
    fe::graph::Graph graph;
    std::unordered_map<int64_t, void *> own_buffers; /* by id */
    std::vector<int64_t> suggestions;                /* those that are built */
    int chosen = 0;
    void *workspace = nullptr;
};

ks_status outcome(const fe::error_t &error, ks_message *why)
{
    if (error.is_good())
        return KS_OK;
    if (error.code == fe::error_code_t::HEURISTIC_QUERY_FAILED)
        return ks_fail(why, KS_UNSUPPORTED, "cuDNN has no engine for this shape" OR_NO_COMPILER);
    std::string text = error.err_msg;
    std::replace(text.begin(), text.end(), '\n', ' ');
    bool refused = error.code == fe::error_code_t::GRAPH_NOT_SUPPORTED;
    return ks_fail(why, refused ? KS_UNSUPPORTED : KS_ERROR, "cuDNN: %s", text.c_str());
}

/* cuDNN wants four axes of LSE too. */
void describe(fe::graph::Tensor_attributes &tensor, const ks_task *task, int index)
{
    const ks_operand *operand = task->work->operands[index];
    std::vector<int64_t> dims(operand->dims, operand->dims + operand->axes);
    std::vector<int64_t> strides(operand->strides, operand->strides + operand->axes);
    dims.resize(4, 1);
    strides.resize(4, 1);
    tensor.set_name("operand " + std::to_string(index))
        .set_uid(index + 1)
        .set_dim(dims)
        .set_stride(strides);
    if (index == KS_ATTENTION_LSE)
        tensor.set_data_type(fe::DataType_t::FLOAT);
}

Tensor input(const ks_task *task, Plan *plan, int index)
{
    fe::graph::Tensor_attributes tensor;
    describe(tensor, task, index);
    return plan->graph.tensor(tensor);
}

/* The two alignments are the same mask on a square, where every cuDNN has the first. */
template <typename Attributes> Attributes attributes_for(const ks_attention_shape &s)
{
    Attributes attributes;
    attributes.set_name("attention").set_attn_scale((float)(1 / sqrt((double)s.head_dim)));
    if (s.causal)
        attributes.set_diagonal_band_right_bound(0).set_diagonal_alignment(
            s.seq_q == s.seq_kv ? fe::DiagonalAlignment_t::TOP_LEFT
                                : fe::DiagonalAlignment_t::BOTTOM_RIGHT);
    return attributes;
}

ks_status add_forward(ks_task *task, Plan *plan, cudaStream_t)
{
    auto attributes =
        attributes_for<fe::graph::SDPA_attributes>(ks_attention_shape_of(task->problem));
    attributes.set_generate_stats(false);
    auto outputs =
        plan->graph.sdpa(input(task, plan, KS_ATTENTION_Q), input(task, plan, KS_ATTENTION_K),
                         input(task, plan, KS_ATTENTION_V), attributes);
    describe(outputs[0]->set_output(true), task, KS_ATTENTION_O);
    return KS_OK;
}

/* A tensor that gives every sequence the same length. */
ks_status add_lengths(ks_task *task, Plan *plan, int64_t id, int64_t length, cudaStream_t stream,
                      Tensor *tensor)
{
    int64_t batch = ks_attention_shape_of(task->problem).batch,
            bytes = batch * (int64_t)sizeof(int32_t);
    std::vector<int32_t> lengths(batch, (int32_t)length);
    void *&buffer = plan->own_buffers[id];
    KS_TRY(cudnn_workspace(task, bytes, &buffer));
    KS_TRY(
        cuda_status(cudaMemcpyAsync(buffer, lengths.data(), bytes, cudaMemcpyHostToDevice, stream),
                    &task->why));
    *tensor = plan->graph.tensor(fe::graph::Tensor_attributes()
                                     .set_name("lengths " + std::to_string(id))
                                     .set_uid(id)
                                     .set_dim({batch, 1, 1, 1})
                                     .set_stride({1, 1, 1, 1})
                                     .set_data_type(fe::DataType_t::INT32));
    return cuda_status(cudaStreamSynchronize(stream), &task->why);
}

/* Up to cuDNN 9.15 a ragged last tile of keys needs a padding mask. The frontend would add one and
 * upload its lengths in every call, from memory that is freed before a recording is replayed. */
ks_status add_backward(ks_task *task, Plan *plan, cudaStream_t stream)
{
    task->sums_vary = true; // the queries' gradient is added up with atomics
    ks_attention_shape s = ks_attention_shape_of(task->problem);
    auto attributes = attributes_for<fe::graph::SDPA_backward_attributes>(s);
    if (s.seq_kv % BACKWARD_TILE != 0) {
        Tensor queries, keys;
        KS_TRY(add_lengths(task, plan, ID_QUERY_COUNTS, s.seq_q, stream, &queries));
        KS_TRY(add_lengths(task, plan, ID_KEY_COUNTS, s.seq_kv, stream, &keys));
        attributes.set_padding_mask(true).set_seq_len_q(queries).set_seq_len_kv(keys);
    }
    auto in = [&](int index) { return input(task, plan, index); };
    auto gradients = plan->graph.sdpa_backward(
        in(KS_ATTENTION_Q), in(KS_ATTENTION_K), in(KS_ATTENTION_V), in(KS_ATTENTION_O),
        in(KS_ATTENTION_DO), in(KS_ATTENTION_LSE), attributes);
    for (int i = 0; i < 3; i++)
        describe(gradients[i]->set_output(true), task, KS_ATTENTION_DQ + i);
    return KS_OK;
}

/* A suggestion need not build; the last failure is reported if none does. */
ks_status build_suggestions(ks_task *task, Plan *plan)
{
    fe::graph::Graph &graph = plan->graph;
    KS_TRY(outcome(graph.validate(), &task->why));
    KS_TRY(outcome(graph.build_operation_graph(plan->handle), &task->why));
    KS_TRY(outcome(graph.create_execution_plans({fe::HeurMode_t::A}), &task->why));
    size_t wanted = ks_int(&task->options, "candidates");
    fe::error_t failure = {fe::error_code_t::HEURISTIC_QUERY_FAILED, ""};
    int64_t workspace_bytes = 0;
    for (int64_t i = 0; i < graph.get_execution_plan_count() && plan->suggestions.size() < wanted;
         i++) {
        if (fe::error_t built = graph.build_plan_at_index(i); built.is_bad()) {
            failure = built;
            continue;
        }
        plan->suggestions.push_back(i);
        workspace_bytes = std::max(workspace_bytes, graph.get_workspace_size_plan_at_index(i));
    }
    if (plan->suggestions.empty())
        return outcome(failure, &task->why);
    return cudnn_workspace(task, workspace_bytes, &plan->workspace);
}

/* The frontend adds its scalars to the map, so each call needs a new one. */
ks_status run(ks_task *task, void *const *operands, void *)
try {
    const Plan *plan = (const Plan *)task->state;
    auto buffers = plan->own_buffers;
    for (int i = 0; i < task->work->operand_count; i++)
        buffers[i + 1] = operands[i];
    return outcome(plan->graph.execute_plan_at_index(plan->handle, buffers, plan->workspace,
                                                     plan->suggestions[plan->chosen]),
                   &task->why);
} catch (const std::exception &error) {
    return ks_fail(&task->why, KS_ERROR, "cuDNN: %s", error.what());
}

ks_status run_candidate(ks_task *task, void *operands, int index, cudaStream_t stream)
{
    ((Plan *)task->state)->chosen = index;
    return run(task, (void *const *)operands, stream);
}

template <auto add_operations> ks_status prepare(ks_task *task, void *const *operands, void *queue)
try {
    auto *stream = (cudaStream_t)queue;
    Plan *plan = new Plan;
    task->state = plan;
    KS_TRY(cudnn_handle(stream, &plan->handle, &task->why));
    plan->graph
        .set_io_data_type(task->problem->dtype == KS_F16 ? fe::DataType_t::HALF
                                                         : fe::DataType_t::BFLOAT16)
        .set_intermediate_data_type(fe::DataType_t::FLOAT)
        .set_compute_data_type(fe::DataType_t::FLOAT);
    KS_TRY(add_operations(task, plan, stream));
    KS_TRY(build_suggestions(task, plan));
    KS_TRY(autotune(task, run_candidate, (void *)operands, (int)plan->suggestions.size(), stream,
                    &plan->chosen));
    std::string name;
    KS_TRY(outcome(plan->graph.get_plan_name_at_index(plan->suggestions[plan->chosen], name),
                   &task->why));
    snprintf(task->algorithm.text, sizeof task->algorithm.text, "%s%s", name.c_str(),
             plan->own_buffers.empty() ? "" : ", padding mask");
    return KS_OK;
} catch (const std::exception &error) {
    return ks_fail(&task->why, KS_ERROR, "cuDNN: %s", error.what());
}

ks_status supports(ks_task *task)
{
    ks_attention_shape s = ks_attention_shape_of(task->problem);
    if (ks_dtype_bytes(task->problem->dtype) != 2)
        return ks_fail(&task->why, KS_UNSUPPORTED, "cuDNN's attention does only f16 and bf16");
    if (std::max(s.seq_q, s.seq_kv) > INT32_MAX)
        return ks_fail(&task->why, KS_UNSUPPORTED, "cuDNN takes sequences under 2^31 long");
    if (cuda_capability() < 80)
        return ks_fail(&task->why, KS_UNSUPPORTED,
                       "cuDNN's attention needs a GPU of compute capability 8.0 or later");
    return KS_OK;
}

void release(ks_task *task)
{
    delete (Plan *)task->state;
}

const char *library()
{
    static char text[64];
    snprintf(text, sizeof text, "%s, frontend %d.%d.%d", cudnn_library(),
             CUDNN_FRONTEND_MAJOR_VERSION, CUDNN_FRONTEND_MINOR_VERSION,
             CUDNN_FRONTEND_PATCH_VERSION);
    return text;
}

const ks_param options[] = {COMPILED_CANDIDATES, {}};

template <auto add_operations> constexpr ks_impl fused(const char *op)
{
    return {
        .name = "cudnn",
        .op = op,
        .backend = "cuda",
        .help = "cuDNN's fused kernels, compiled for the shape",
        .options = options,
        .supports = supports,
        .prepare = prepare<add_operations>,
        .run = run,
        .release = release,
    };
}

constexpr ks_impl forward = fused<add_forward>("attention");
constexpr ks_impl backward = fused<add_backward>("attention_backward");
const ks_impl *const impls[] = {&forward, &backward, nullptr};

} // namespace

KS_MODULE(.impls = impls, .library = library);
