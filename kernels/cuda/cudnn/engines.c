#include "cuda/cudnn/engines.h"

#include "integers.h"

enum {
    MAX_SUGGESTIONS = 128,
    MAX_NOTES = 32,

    TENSOR_CORES = 1 << CUDNN_NUMERICAL_NOTE_TENSOR_CORE,
    FFT = 1 << CUDNN_NUMERICAL_NOTE_FFT,
    WINOGRAD = 1 << CUDNN_NUMERICAL_NOTE_WINOGRAD,
    LARGE_WINOGRAD =
        1 << CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_6x6 | 1 << CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_13x13,
    NARROW_INPUTS = 1 << CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS,
    NARROW_REDUCTION = 1 << CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION,
    NONDETERMINISTIC = 1 << CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC,
    COMPILES = 1 << CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION,
};

/* Tensor cores turn f32 into TF32. Winograd's transforms lose digits, the more the larger their
 * tile, and the 16-bit types have none to spare. */
static unsigned barred_numerics(const Request *request)
{
    unsigned barred = NARROW_INPUTS | LARGE_WINOGRAD |
                      (request->narrow_reduction ? 0 : NARROW_REDUCTION) |
                      (request->deterministic ? NONDETERMINISTIC : 0);
    if (request->spec->dtype == KS_F32)
        return barred | TENSOR_CORES;
    return barred | (request->spec->dtype == KS_F64 ? 0 : WINOGRAD | FFT);
}

static int64_t get(Builder *builder, Descriptor descriptor, cudnnBackendAttributeName_t name,
                   cudnnBackendAttributeType_t type, int64_t room, void *values)
{
    int64_t count = 0;
    if (builder->status == CUDNN_STATUS_SUCCESS)
        builder->status = cudnnBackendGetAttribute(descriptor, name, type, room, &count, values);
    return builder->status != CUDNN_STATUS_SUCCESS ? 0 : ks_min(count, room);
}

static unsigned notes(Builder *builder, Descriptor engine, cudnnBackendAttributeName_t name,
                      cudnnBackendAttributeType_t type)
{
    int list[MAX_NOTES];
    unsigned bits = 0;
    for (int64_t left = get(builder, engine, name, type, MAX_NOTES, list); left > 0; left--)
        bits |= 1U << list[left - 1];
    return bits;
}

static bool make_plan(Builder *builder, const Request *request, Descriptor config, Engine *engine)
{
    Descriptor inner = build(builder, CUDNN_BACKEND_ENGINE_DESCRIPTOR, NULL);
    get(builder, config, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &inner);
    get(builder, inner, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, 1, &engine->index);
    engine->numerics =
        notes(builder, inner, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE);
    unsigned behaviour =
        notes(builder, inner, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE);
    if (engine->numerics & barred_numerics(request) ||
        (behaviour & COMPILES && !request->may_compile))
        return false;

    engine->plan = build(
        builder, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
        (Attribute[]){
            {CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, 1, &request->handle},
            {CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &config},
            {0},
        });
    get(builder, engine->plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1,
        &engine->workspace_bytes);
    return builder->status == CUDNN_STATUS_SUCCESS &&
           engine->workspace_bytes <= request->workspace_limit_bytes;
}

static int64_t suggest(Builder *builder, Descriptor graph, cudnnBackendHeurMode_t mode,
                       Descriptor configs[MAX_SUGGESTIONS])
{
    Descriptor heuristic =
        build(builder, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
              (Attribute[]){
                  {CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &graph},
                  {CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, 1, &mode},
                  {0},
              });
    for (int i = 0; i < MAX_SUGGESTIONS; i++)
        configs[i] = build(builder, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, NULL);
    return get(builder, heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
               MAX_SUGGESTIONS, configs);
}

/* Clears the builder's failure, and passes it on unless it only says "not supported". */
static ks_status stop_if_fatal(Builder *builder, ks_message *why)
{
    ks_message reason;
    ks_status status = cudnn_status(builder->status, &reason);
    builder->status = CUDNN_STATUS_SUCCESS;
    if (status == KS_OK || status == KS_UNSUPPORTED)
        return KS_OK;
    *why = reason;
    return status;
}

ks_status engines_add(Engines *engines, const Request *request, Form form, ks_message *why)
{
    static const cudnnBackendHeurMode_t modes[] = {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK};
    Builder *builder = &engines->builder;
    Descriptor graph = build_graph(builder, request->handle, request->spec, form);
    if (!graph)
        return stop_if_fatal(builder, why);

    int first = engines->count;
    for (int mode = 0; mode < 2 && engines->count == first; mode++) {
        Descriptor configs[MAX_SUGGESTIONS];
        int64_t count = suggest(builder, graph, modes[mode], configs);
        KS_TRY(stop_if_fatal(builder, why));
        for (int i = 0; i < count && engines->count - first < request->count; i++) {
            Engine engine = {.form = form, .suggestion = i};
            if (make_plan(builder, request, configs[i], &engine))
                engines->list[engines->count++] = engine;
            builder->status = CUDNN_STATUS_SUCCESS; /* a suggestion need not work */
        }
    }
    return KS_OK;
}

void engine_name(const Engine *engine, bool bias, ks_message *name)
{
    const char *method = engine->numerics & WINOGRAD ? " Winograd,"
                         : engine->numerics & FFT    ? " FFT,"
                                                     : "";
    const char *addition = engine->form != FORM_PLAIN ? ", fused bias"
                           : bias                     ? ", separate bias"
                                                      : "";
    snprintf(name->text, sizeof name->text, "engine=%lld suggestion=%d,%s %s%s%s",
             (long long)engine->index, engine->suggestion, method,
             engine->numerics & TENSOR_CORES ? "tensor cores" : "FMA",
             engine->numerics & NARROW_REDUCTION ? ", narrow reduction" : "", addition);
}
