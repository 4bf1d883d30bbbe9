/* The engines that cuDNN suggests for a graph, less those that compute something coarser. */
#pragma once

#include "cuda/common/autotune.h"
#include "cuda/cudnn/graph.h"

typedef struct Engine {
    Form form;
    Descriptor plan;
    int64_t index;  /* cuDNN's */
    int suggestion; /* its place in cuDNN's list, where an engine has several configurations */
    int64_t workspace_bytes;
    unsigned numerics; /* a bit for each cudnnBackendNumericalNote_t */
} Engine;

typedef struct Engines {
    Builder builder;
    Engine list[MAX_CANDIDATES];
    int count;
} Engines;

typedef struct Request {
    cudnnHandle_t handle;
    const GraphSpec *spec;
    int count; /* for each form */
    int64_t workspace_limit_bytes;
    bool narrow_reduction, deterministic;
    bool may_compile; /* engines that are compiled on the spot take up to seconds each */
} Request;

/* Appends the best for one form. That cuDNN has none for it is no failure. */
ks_status engines_add(Engines *engines, const Request *request, Form form, ks_message *why);

void engine_name(const Engine *engine, bool bias, ks_message *name);
