/* What every user of cuDNN needs: its handle, its types, its errors and its version. */
#pragma once

#include <cudnn.h>
#include <ksweep/plugin.h>

#include "cuda/common/autotune.h"

/* The option of the ops whose engines are compiled on the spot, in about a second each. */
#define COMPILED_CANDIDATES                                                                        \
    {                                                                                              \
        .name = "candidates",                                                                      \
        .help = "how many of cuDNN's suggestions are compiled and timed, to use the fastest",      \
        .type = KS_INT, .fallback = {1}, .min = 1, .max = MAX_CANDIDATES                           \
    }

/* Without its compiler, cuDNN suggests none of those engines, and does not say why. */
#define OR_NO_COMPILER ", or cannot load libnvrtc to compile one"

#ifdef __cplusplus
extern "C" {
#endif

/* The process's one handle, set to queue its work on `stream`. */
ks_status cudnn_handle(void *stream, cudnnHandle_t *handle, ks_message *why);

/* Of a floating-point type of 16 bits or more. tf32 is f32 on the engines that use tensor cores. */
cudnnDataType_t cudnn_type(ks_dtype dtype);

/* Points to 0 or 1 as a factor for operands of `dtype`. cuDNN reads factors in the type that it
 * computes in, and does not convert them. */
const void *cudnn_factor(ks_dtype dtype, int value);

ks_status cudnn_status(cudnnStatus_t status, ks_message *why);

/* Scratch memory, which is not NULL even for 0 bytes. */
ks_status cudnn_workspace(ks_task *task, int64_t bytes, void **workspace);

const char *cudnn_library(void);

#ifdef __cplusplus
}
#endif
