/* cuDNN's backend descriptors, each made by one call and all freed together. */
#pragma once

#include "cuda/cudnn/library.h"

typedef cudnnBackendDescriptor_t Descriptor;

/* Lists end with {0}. */
typedef struct Attribute {
    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type;
    int64_t count;
    const void *values;
} Attribute;

/* Owns descriptors. After a failure it makes no more and gives NULL, so a caller can build a
 * whole graph and look at `status` once. Starts zeroed. */
typedef struct Builder {
    cudnnStatus_t status;
    struct Owned *owned;
} Builder;

/* With `attributes` the descriptor is finalised; without, it is for cuDNN to fill. */
Descriptor build(Builder *builder, cudnnBackendDescriptorType_t type, const Attribute *attributes);
void builder_clear(Builder *builder);
