/* The two kernels that bracket a recording. */
#pragma once

#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Lies in pinned memory, where the host and the device both see it. */
typedef struct Stopwatch {
    volatile uint64_t released; /* set by the host once all the work is queued */
    volatile uint64_t elapsed_ns;
} Stopwatch;

/* The first stamp waits until `watch` is released and notes the time; the last sets elapsed_ns. */
cudaError_t launch_timestamp(Stopwatch *watch, bool first, cudaStream_t stream);

#ifdef __cplusplus
}
#endif
