/* One oneDNN primitive, with the reorders between the operands' layouts and its own. The reorders
 * are part of every call, those of the weights too: a copy made beforehand would stay in the cache
 * under cache=cold, and no other implementation gets one. So is the conversion between an op's rstd
 * and the variance that oneDNN has in its place. */
#pragma once

#include "cpu/onednn/versions.h"

#define KS_MAX_TENSORS 8

typedef struct ks_dnnl_tensor {
    int argument; /* DNNL_ARG_SRC and so on */
    dnnl_format_tag_t layout;
    int rank;
    dnnl_dims_t dims;
    bool may_reorder; /* lets the primitive choose a layout of its own */
} ks_dnnl_tensor;

typedef struct ks_primitive_spec {
    ks_dnnl_tensor tensors[KS_MAX_TENSORS]; /* one for each operand, in their order */
    bool relu;
    dnnl_prop_kind_t direction; /* 0 for inference */
    dnnl_status_t (*plan)(dnnl_primitive_desc_t *plan, const ks_dnnl_request *request);
} ks_primitive_spec;

/* These three are an implementation's own; the first makes task->state. */
ks_status ks_primitive_prepare(ks_task *task, const ks_primitive_spec *spec);
ks_status ks_primitive_run(ks_task *task, void *const *operands, void *stream);
void ks_primitive_release(ks_task *task);
