/* wait: lets `us` microseconds pass. It has no operands. */
#pragma once

#include <ksweep/plugin.h>

typedef struct ks_wait_shape {
    int64_t us;
} ks_wait_shape;

static inline ks_wait_shape ks_wait_shape_of(const ks_problem *problem)
{
    ks_wait_shape shape;
    shape.us = ks_int(&problem->params, "us");
    return shape;
}
