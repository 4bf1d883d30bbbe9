/* copy: `bytes` from the source to the destination. The host's side of h2d or d2h is `on_host`. */
#pragma once

#include <ksweep/plugin.h>

enum { KS_COPY_SOURCE, KS_COPY_DESTINATION };

typedef enum ks_direction { KS_D2D, KS_H2D, KS_D2H } ks_direction;

typedef struct ks_copy_shape {
    int64_t bytes;
    ks_direction direction;
} ks_copy_shape;

static inline ks_copy_shape ks_copy_shape_of(const ks_problem *problem)
{
    ks_copy_shape shape;
    shape.bytes = ks_int(&problem->params, "bytes");
    shape.direction = (ks_direction)ks_int(&problem->params, "direction");
    return shape;
}
