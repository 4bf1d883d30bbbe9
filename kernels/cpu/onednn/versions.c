#include "cpu/onednn/versions.h"

#include "ops/norm.h"

#define EPS ((float)KS_NORM_EPS)
#define SCALE_AND_SHIFT (dnnl_use_scale | dnnl_use_shift)

#if DNNL_VERSION_MAJOR >= 3

dnnl_status_t ks_dnnl_desc_create(ks_dnnl_desc *desc, int rank, const dnnl_dims_t dims,
                                  dnnl_data_type_t type, dnnl_format_tag_t layout)
{
    return dnnl_memory_desc_create_with_tag((dnnl_memory_desc_t *)desc, rank, dims, type, layout);
}

void ks_dnnl_desc_destroy(ks_dnnl_desc desc)
{
    dnnl_memory_desc_destroy((dnnl_memory_desc_t)desc);
}

dnnl_status_t ks_dnnl_append_relu(dnnl_post_ops_t post_ops)
{
    return dnnl_post_ops_append_eltwise(post_ops, dnnl_eltwise_relu, 0, 0);
}

dnnl_status_t ks_dnnl_matmul(dnnl_primitive_desc_t *plan, const ks_dnnl_request *r)
{
    return dnnl_matmul_primitive_desc_create(plan, r->engine, r->source, r->weights, r->bias,
                                             r->destination, r->attributes);
}

dnnl_status_t ks_dnnl_layer_norm(dnnl_primitive_desc_t *plan, const ks_dnnl_request *r)
{
    if (r->direction == dnnl_backward)
        return dnnl_layer_normalization_backward_primitive_desc_create(
            plan, r->engine, r->direction, r->source, r->source, r->source, NULL, EPS,
            SCALE_AND_SHIFT, r->forward, r->attributes);
    return dnnl_layer_normalization_forward_primitive_desc_create(plan, r->engine, r->direction,
                                                                  r->source, r->source, NULL, EPS,
                                                                  SCALE_AND_SHIFT, r->attributes);
}

dnnl_status_t ks_dnnl_batch_norm(dnnl_primitive_desc_t *plan, const ks_dnnl_request *r)
{
    if (r->direction == dnnl_backward)
        return dnnl_batch_normalization_backward_primitive_desc_create(
            plan, r->engine, r->direction, r->source, r->source, r->source, EPS, SCALE_AND_SHIFT,
            r->forward, r->attributes);
    return dnnl_batch_normalization_forward_primitive_desc_create(
        plan, r->engine, r->direction, r->source, r->source, EPS, SCALE_AND_SHIFT, r->attributes);
}

dnnl_status_t ks_dnnl_convolution(dnnl_primitive_desc_t *plan, const ks_dnnl_request *r,
                                  const dnnl_dims_t strides, const dnnl_dims_t gaps,
                                  const dnnl_dims_t pads)
{
    if (r->direction == dnnl_backward_data)
        return dnnl_convolution_backward_data_primitive_desc_create(
            plan, r->engine, dnnl_convolution_direct, r->source, r->weights, r->destination,
            strides, gaps, pads, pads, r->forward, r->attributes);
    if (r->direction == dnnl_backward_weights)
        return dnnl_convolution_backward_weights_primitive_desc_create(
            plan, r->engine, dnnl_convolution_direct, r->source, r->weights, r->bias,
            r->destination, strides, gaps, pads, pads, r->forward, r->attributes);
    return dnnl_convolution_forward_primitive_desc_create(
        plan, r->engine, r->direction, dnnl_convolution_direct, r->source, r->weights, r->bias,
        r->destination, strides, gaps, pads, pads, r->attributes);
}

#else

dnnl_status_t ks_dnnl_desc_create(ks_dnnl_desc *desc, int rank, const dnnl_dims_t dims,
                                  dnnl_data_type_t type, dnnl_format_tag_t layout)
{
    dnnl_memory_desc_t *made = malloc(sizeof *made);
    *desc = made;
    return made ? dnnl_memory_desc_init_by_tag(made, rank, dims, type, layout) : dnnl_out_of_memory;
}

void ks_dnnl_desc_destroy(ks_dnnl_desc desc)
{
    free((void *)desc);
}

dnnl_status_t ks_dnnl_append_relu(dnnl_post_ops_t post_ops)
{
    return dnnl_post_ops_append_eltwise(post_ops, 1, dnnl_eltwise_relu, 0, 0);
}

static dnnl_status_t plan_op(dnnl_primitive_desc_t *plan, const ks_dnnl_request *r, const void *op,
                             dnnl_status_t described)
{
    return described ? described
                     : dnnl_primitive_desc_create(plan, op, r->attributes, r->engine, r->forward);
}

dnnl_status_t ks_dnnl_matmul(dnnl_primitive_desc_t *plan, const ks_dnnl_request *r)
{
    dnnl_matmul_desc_t op;
    return plan_op(plan, r, &op,
                   dnnl_matmul_desc_init(&op, r->source, r->weights, r->bias, r->destination));
}

dnnl_status_t ks_dnnl_layer_norm(dnnl_primitive_desc_t *plan, const ks_dnnl_request *r)
{
    dnnl_layer_normalization_desc_t op;
    if (r->direction == dnnl_backward)
        return plan_op(plan, r, &op,
                       dnnl_layer_normalization_backward_desc_init(
                           &op, r->direction, r->source, r->source, NULL, EPS, SCALE_AND_SHIFT));
    return plan_op(plan, r, &op,
                   dnnl_layer_normalization_forward_desc_init(&op, r->direction, r->source, NULL,
                                                              EPS, SCALE_AND_SHIFT));
}

dnnl_status_t ks_dnnl_batch_norm(dnnl_primitive_desc_t *plan, const ks_dnnl_request *r)
{
    dnnl_batch_normalization_desc_t op;
    if (r->direction == dnnl_backward)
        return plan_op(plan, r, &op,
                       dnnl_batch_normalization_backward_desc_init(
                           &op, r->direction, r->source, r->source, EPS, SCALE_AND_SHIFT));
    return plan_op(plan, r, &op,
                   dnnl_batch_normalization_forward_desc_init(&op, r->direction, r->source, EPS,
                                                              SCALE_AND_SHIFT));
}

dnnl_status_t ks_dnnl_convolution(dnnl_primitive_desc_t *plan, const ks_dnnl_request *r,
                                  const dnnl_dims_t strides, const dnnl_dims_t gaps,
                                  const dnnl_dims_t pads)
{
    dnnl_convolution_desc_t op;
    if (r->direction == dnnl_backward_data)
        return plan_op(plan, r, &op,
                       dnnl_dilated_convolution_backward_data_desc_init(
                           &op, dnnl_convolution_direct, r->source, r->weights, r->destination,
                           strides, gaps, pads, pads));
    if (r->direction == dnnl_backward_weights)
        return plan_op(plan, r, &op,
                       dnnl_dilated_convolution_backward_weights_desc_init(
                           &op, dnnl_convolution_direct, r->source, r->weights, r->bias,
                           r->destination, strides, gaps, pads, pads));
    return plan_op(plan, r, &op,
                   dnnl_dilated_convolution_forward_desc_init(
                       &op, r->direction, dnnl_convolution_direct, r->source, r->weights, r->bias,
                       r->destination, strides, gaps, pads, pads));
}

#endif
