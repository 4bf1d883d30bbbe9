#include "cuda/common/timestamp.h"

#include "cuda/common/launch.cuh"

/* Where the launch itself blocks, as under a profiler, the host never gets to release the gate. */
constexpr uint64_t GATE_LIMIT_NS = 2000000;

static __device__ uint64_t started_ns;

/* One kernel for both ends, so that the last finds its code cached even in a cold sample. */
static __global__ void stamp(Stopwatch *watch, bool first)
{
    uint64_t now_ns = clock_ns();
    if (first) {
        while (!watch->released && clock_ns() - now_ns < GATE_LIMIT_NS) {
        }
        started_ns = clock_ns();
    } else {
        watch->elapsed_ns = now_ns - started_ns;
    }
}

cudaError_t launch_timestamp(Stopwatch *watch, bool first, cudaStream_t stream)
{
    stamp<<<1, 1, 0, stream>>>(watch, first);
    return cudaGetLastError();
}
