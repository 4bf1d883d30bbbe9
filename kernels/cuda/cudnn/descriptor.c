#include "cuda/cudnn/descriptor.h"

struct Owned {
    Descriptor descriptor;
    struct Owned *next;
};

static cudnnStatus_t finalise(Descriptor descriptor, const Attribute *attributes)
{
    for (const Attribute *a = attributes; a->values; a++) {
        cudnnStatus_t status =
            cudnnBackendSetAttribute(descriptor, a->name, a->type, a->count, a->values);
        if (status != CUDNN_STATUS_SUCCESS)
            return status;
    }
    return cudnnBackendFinalize(descriptor);
}

Descriptor build(Builder *builder, cudnnBackendDescriptorType_t type, const Attribute *attributes)
{
    if (builder->status != CUDNN_STATUS_SUCCESS)
        return NULL;
    struct Owned *owned = malloc(sizeof *owned);
    builder->status = owned ? cudnnBackendCreateDescriptor(type, &owned->descriptor)
                            : CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED;
    if (builder->status != CUDNN_STATUS_SUCCESS) {
        free(owned);
        return NULL;
    }
    owned->next = builder->owned;
    builder->owned = owned;
    if (attributes)
        builder->status = finalise(owned->descriptor, attributes);
    return builder->status == CUDNN_STATUS_SUCCESS ? owned->descriptor : NULL;
}

void builder_clear(Builder *builder)
{
    while (builder->owned) {
        struct Owned *owned = builder->owned;
        builder->owned = owned->next;
        cudnnBackendDestroyDescriptor(owned->descriptor);
        free(owned);
    }
    builder->status = CUDNN_STATUS_SUCCESS;
}
