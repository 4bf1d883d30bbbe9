/* The calls that differ between oneDNN 2 and 3, in the form that 3 gave them. */
#pragma once

#include <dnnl.h>
#include <ksweep/plugin.h>

/* A description of memory; NULL for none. */
#if DNNL_VERSION_MAJOR >= 3
typedef const_dnnl_memory_desc_t ks_dnnl_desc;
#else
typedef const dnnl_memory_desc_t *ks_dnnl_desc;
#endif

typedef struct ks_dnnl_request {
    const ks_problem *problem;
    dnnl_engine_t engine;
    dnnl_primitive_attr_t attributes;
    ks_dnnl_desc source, weights, bias, destination; /* or their gradients */
    dnnl_prop_kind_t direction;
    dnnl_primitive_desc_t forward; /* a backward plan follows this one */
} ks_dnnl_request;

dnnl_status_t ks_dnnl_desc_create(ks_dnnl_desc *desc, int rank, const dnnl_dims_t dims,
                                  dnnl_data_type_t type, dnnl_format_tag_t layout);
void ks_dnnl_desc_destroy(ks_dnnl_desc desc);

dnnl_status_t ks_dnnl_append_relu(dnnl_post_ops_t post_ops);

dnnl_status_t ks_dnnl_matmul(dnnl_primitive_desc_t *plan, const ks_dnnl_request *request);
dnnl_status_t ks_dnnl_layer_norm(dnnl_primitive_desc_t *plan, const ks_dnnl_request *request);
dnnl_status_t ks_dnnl_batch_norm(dnnl_primitive_desc_t *plan, const ks_dnnl_request *request);

/* `gaps` are the dilations less 1. */
dnnl_status_t ks_dnnl_convolution(dnnl_primitive_desc_t *plan, const ks_dnnl_request *request,
                                  const dnnl_dims_t strides, const dnnl_dims_t gaps,
                                  const dnnl_dims_t pads);
