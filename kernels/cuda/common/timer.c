#include "cuda/common/timer.h"

#include "cuda/common/timestamp.h"

enum { STAMP_NODES = 2, CALIBRATION_REPLAYS = 32 };
#define LONG_S 5e-3

/* A process measures on one device. */
static Stopwatch *watch;
static double stamps_s = NAN;    /* what a recording with no calls reads */
static cudaGraphExec_t long_one; /* the last replayed, if it took over LONG_S */

static ks_status capture(cudaStream_t stream, ks_enqueue enqueue, void *context, cudaGraph_t *graph,
                         ks_message *why)
{
    KS_TRY(cuda_status(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), why));
    ks_status status = cuda_status(launch_timestamp(watch, true, stream), why);
    if (status == KS_OK && enqueue)
        status = enqueue(context);
    cudaError_t launched = launch_timestamp(watch, false, stream);
    cudaError_t ended = cudaStreamEndCapture(stream, graph);
    cudaGetLastError();
    if (status != KS_OK)
        return status;
    if (ended != cudaSuccess)
        return ks_fail(why, KS_ERROR,
                       "the device timer cannot record a call that waits for the device or uses "
                       "another stream (%s); timer=sync can time it",
                       cudaGetErrorName(ended));
    return cuda_status(launched, why);
}

static ks_status instantiate(cudaGraph_t graph, bool has_calls, cudaGraphExec_t *recording,
                             ks_message *why)
{
    size_t nodes = 0;
    KS_TRY(cuda_status(cudaGraphGetNodes(graph, NULL, &nodes), why));
    if (has_calls && nodes == STAMP_NODES)
        return ks_fail(why, KS_WRONG, "the call queued nothing on the stream that it was given");
    return cuda_status(cudaGraphInstantiate(recording, graph, 0), why);
}

static ks_status record(cudaStream_t stream, ks_enqueue enqueue, void *context,
                        cudaGraphExec_t *recording, ks_message *why)
{
    long_one = NULL; /* the new one may get its address */
    cudaGraph_t graph = NULL;
    ks_status status = capture(stream, enqueue, context, &graph, why);
    if (status == KS_OK)
        status = instantiate(graph, enqueue != NULL, recording, why);
    if (graph)
        cudaGraphDestroy(graph);
    return status;
}

/* The first stamp holds the device back until the launch is complete, so that a slow host cannot
 * leave gaps between the calls. A long recording cannot overtake its launch, which takes about a
 * microsecond a call; waiting for that would idle the device, and lend power to the calls. */
static ks_status replay(cudaStream_t stream, cudaGraphExec_t recording, double *reading_s,
                        ks_message *why)
{
    watch->released = recording == long_one;
    cudaError_t launched = cudaGraphLaunch(recording, stream);
    watch->released = 1;
    KS_TRY(cuda_status(launched, why));
    KS_TRY(cuda_status(cudaStreamSynchronize(stream), why));
    *reading_s = 1e-9 * (double)watch->elapsed_ns;
    long_one = *reading_s > LONG_S ? recording : NULL;
    return KS_OK;
}

static int ascending(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Takes the mean of the middle half: on a coarse clock, a median would be off by up to a tick. */
static ks_status calibrate(cudaStream_t stream, ks_message *why)
{
    if (!watch)
        KS_TRY(cuda_status(cudaMallocHost((void **)&watch, sizeof *watch), why));
    cudaGraphExec_t empty = NULL;
    KS_TRY(record(stream, NULL, NULL, &empty, why));
    double readings_s[CALIBRATION_REPLAYS];
    ks_status status = KS_OK;
    for (int i = 0; i < CALIBRATION_REPLAYS && status == KS_OK; i++)
        status = replay(stream, empty, &readings_s[i], why);
    cudaGraphExecDestroy(empty);
    KS_TRY(status);

    qsort(readings_s, CALIBRATION_REPLAYS, sizeof *readings_s, ascending);
    stamps_s = 0;
    for (int i = CALIBRATION_REPLAYS / 4; i < 3 * CALIBRATION_REPLAYS / 4; i++)
        stamps_s += readings_s[i] / (0.5 * CALIBRATION_REPLAYS);
    return KS_OK;
}

ks_status timer_record(cudaStream_t stream, ks_enqueue enqueue, void *context,
                       cudaGraphExec_t *recording, ks_message *why)
{
    if (isnan(stamps_s))
        KS_TRY(calibrate(stream, why));
    return record(stream, enqueue, context, recording, why);
}

ks_status timer_replay(cudaStream_t stream, cudaGraphExec_t recording, double *elapsed_s,
                       ks_message *why)
{
    double reading_s = 0;
    KS_TRY(replay(stream, recording, &reading_s, why));
    /* A coarse clock can read less for one tiny call than for none. */
    *elapsed_s = fmax(reading_s - stamps_s, 1e-9);
    return KS_OK;
}
