/* The backend "cuda": one GPU and one stream. */
#include "cuda/backend/backend.h"

#include "cuda/backend/devices.h"
#include "cuda/backend/kernels.h"
#include "cuda/backend/pool.h"
#include "cuda/check/check.h"
#include "cuda/common/timer.h"
#include "integers.h"
#include "nvml/nvml.h"

enum {
    SLOT_COUNT = 1 << 16,
    EVICTION_FACTOR = 4, /* times the L2 cache, whose replacement is not strictly oldest first */
    PROBE_LAUNCHES = 64,
    PROBE_TRIES = 3,
};

/* Once two streams have each launched a few kernels, every kernel takes 0.18 us more on an H100,
 * until the context is destroyed. That is over a quarter of an empty one. */
static const double SLOWED = 1.12;

typedef struct Gpu {
    int index;
    cudaStream_t stream;
    Pool pool;
    Card card;
    Slot *slots;    /* pinned */
    Totals *totals; /* on the device; zeroed between uses */
    /* Made on first use. Eviction reads it as zeros, and the checkers work in it. */
    void *spare;
    bool spare_is_zero;
    cudaGraphExec_t probe; /* of empty kernels */
    double fresh_probe_s;
} Gpu;

static void close_gpu(void *device)
{
    Gpu *gpu = device;
    cudaDeviceSynchronize();
    if (gpu->probe)
        cudaGraphExecDestroy(gpu->probe);
    cudaFree(gpu->spare);
    cudaFree(gpu->totals);
    cudaFreeHost(gpu->slots);
    pool_clear(&gpu->pool);
    if (gpu->stream)
        cudaStreamDestroy(gpu->stream);
    free(gpu);
}

static ks_status enqueue_probe(void *device)
{
    for (int i = 0; i < PROBE_LAUNCHES; i++)
        launch_spin(0, ((Gpu *)device)->stream);
    return KS_OK;
}

/* The best of a few tries, or the first that is within `enough_s`. */
static double time_probe(Gpu *gpu, double enough_s)
{
    double best_s = INFINITY;
    for (int i = 0; i < PROBE_TRIES && best_s > enough_s; i++) {
        ks_message unused;
        double elapsed_s = INFINITY;
        timer_replay(gpu->stream, gpu->probe, &elapsed_s, &unused);
        best_s = fmin(best_s, elapsed_s);
    }
    return best_s;
}

static bool is_slowed(void *device)
{
    Gpu *gpu = device;
    double limit_s = SLOWED * gpu->fresh_probe_s;
    return time_probe(gpu, limit_s) > limit_s;
}

/* The stream is a blocking one: a launch on the default stream then breaks a recording, where it
 * would otherwise slip past the timer. */
static ks_status set_up(Gpu *gpu, ks_message *why)
{
    KS_TRY(cuda_status(cudaSetDevice(gpu->index), why));
    KS_TRY(cuda_status(cudaStreamCreate(&gpu->stream), why));
    KS_TRY(cuda_status(cudaMallocHost((void **)&gpu->slots, SLOT_COUNT * sizeof(Slot)), why));
    KS_TRY(cuda_status(cudaMalloc((void **)&gpu->totals, sizeof(Totals)), why));
    KS_TRY(cuda_status(cudaMemsetAsync(gpu->totals, 0, sizeof(Totals), gpu->stream), why));
    KS_TRY(timer_record(gpu->stream, enqueue_probe, gpu, &gpu->probe, why));
    gpu->fresh_probe_s = time_probe(gpu, 0);
    return KS_OK;
}

static ks_status open_gpu(const char *uuid, void **device, void **stream, ks_message *why)
{
    int index = 0;
    KS_TRY(devices_find(uuid, &index, why));
    Gpu *gpu = calloc(1, sizeof *gpu);
    if (!gpu)
        return ks_fail(why, KS_OOM, "out of host memory");
    gpu->index = index;
    gpu->card = nvml_find(uuid);
    ks_status status = set_up(gpu, why);
    if (status != KS_OK) {
        close_gpu(gpu);
        return status;
    }
    *device = gpu;
    *stream = gpu->stream;
    return KS_OK;
}

static ks_status alloc(void *device, ks_memory memory, int64_t bytes, void **buffer,
                       ks_message *why)
{
    Gpu *gpu = device;
    if (memory == KS_DEVICE_MEMORY)
        return pool_alloc(&gpu->pool, bytes, buffer, why);
    if (memory == KS_PINNED_MEMORY)
        return cuda_status(cudaMallocHost(buffer, bytes), why);
    if (posix_memalign(buffer, KS_ALIGNMENT, bytes) != 0)
        return ks_fail(why, KS_OOM, "the host has no %.3g GB left", 1e-9 * bytes);
    return KS_OK;
}

static void release(void *device, ks_memory memory, void *buffer)
{
    Gpu *gpu = device;
    if (!buffer)
        return;
    if (memory == KS_DEVICE_MEMORY)
        pool_free(&gpu->pool, buffer);
    else if (memory == KS_PINNED_MEMORY)
        cudaFreeHost(buffer);
    else
        free(buffer);
}

static ks_status copy(void *device, void *to, const void *from, int64_t bytes, ks_message *why)
{
    Gpu *gpu = device;
    return cuda_status(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, gpu->stream), why);
}

static ks_status fill(void *device, const ks_operand *operand, void *buffer, ks_message *why)
{
    Gpu *gpu = device;
    return cuda_status(launch_fill(operand, buffer, gpu->stream), why);
}

static ks_status poison(void *device, const ks_operand *operand, void *buffer, ks_message *why)
{
    Gpu *gpu = device;
    int64_t bytes = operand->count * ks_dtype_bytes(operand->dtype);
    return cuda_status(cudaMemsetAsync(buffer, ks_poison_byte(operand->dtype), bytes, gpu->stream),
                       why);
}

/* Waits for the kernel that was `launched`, and takes what it found. */
static ks_status collect(Gpu *gpu, cudaError_t launched, Totals *totals, ks_message *why)
{
    KS_TRY(cuda_status(launched, why));
    KS_TRY(copy(gpu, gpu->slots, gpu->totals, sizeof *totals, why));
    KS_TRY(cuda_status(cudaMemsetAsync(gpu->totals, 0, sizeof *totals, gpu->stream), why));
    KS_TRY(cuda_status(cudaStreamSynchronize(gpu->stream), why));
    memcpy(totals, gpu->slots, sizeof *totals);
    return KS_OK;
}

static ks_status scan(void *device, const ks_operand *operand, const void *buffer,
                      int64_t *bad_count, ks_message *why)
{
    Gpu *gpu = device;
    Totals totals = {0};
    KS_TRY(collect(gpu, launch_scan(operand, buffer, gpu->totals, gpu->stream), &totals, why));
    *bad_count = (int64_t)totals.sum;
    return KS_OK;
}

static ks_status digest(void *device, const void *buffer, int64_t bytes, uint64_t *sum,
                        ks_message *why)
{
    Gpu *gpu = device;
    Totals totals = {0};
    KS_TRY(collect(gpu, launch_digest(buffer, bytes, gpu->totals, gpu->stream), &totals, why));
    *sum = totals.sum;
    return KS_OK;
}

static ks_status compare(void *device, const ks_operand *operand, const void *buffer,
                         const void *other, ks_difference *difference, ks_message *why)
{
    Gpu *gpu = device;
    Totals totals = {0};
    KS_TRY(collect(gpu, launch_compare(operand, buffer, other, gpu->totals, gpu->stream), &totals,
                   why));
    difference->count = (int64_t)totals.sum;
    difference->first = totals.sum ? operand->count - (int64_t)totals.from_the_end : 0;
    memcpy(&difference->largest, &totals.largest_bits, sizeof difference->largest);
    return KS_OK;
}

static ks_status gather(void *device, const ks_operand *operand, const void *buffer,
                        const int64_t *indices, int64_t count, double *values, ks_message *why)
{
    Gpu *gpu = device;
    for (int64_t done = 0; done < count; done += SLOT_COUNT) {
        int64_t part = ks_min(count - done, SLOT_COUNT);
        memcpy(gpu->slots, indices + done, part * sizeof(Slot));
        KS_TRY(cuda_status(launch_gather(operand, buffer, gpu->slots, part, gpu->stream), why));
        KS_TRY(cuda_status(cudaStreamSynchronize(gpu->stream), why));
        memcpy(values + done, gpu->slots, part * sizeof(Slot));
    }
    return KS_OK;
}

/* Also reports a failed launch that the implementation did not ask about. */
static ks_status sync_all(void *device, ks_message *why)
{
    KS_TRY(cuda_status(cudaDeviceSynchronize(), why));
    return cuda_status(cudaGetLastError(), why);
}

static int64_t eviction_bytes(void *device)
{
    int cache_bytes = 0;
    cudaDeviceGetAttribute(&cache_bytes, cudaDevAttrL2CacheSize, ((Gpu *)device)->index);
    return (int64_t)EVICTION_FACTOR * cache_bytes;
}

static int64_t spare_bytes(Gpu *gpu)
{
    int64_t bytes = eviction_bytes(gpu);
    return bytes > LEAST_WORKSPACE_BYTES ? bytes : LEAST_WORKSPACE_BYTES;
}

static ks_status make_spare(Gpu *gpu, ks_message *why)
{
    return gpu->spare ? KS_OK : cuda_status(cudaMalloc(&gpu->spare, spare_bytes(gpu)), why);
}

/* By reading: a write would leave dirty lines for the timed call to flush. */
static ks_status evict(void *device, ks_message *why)
{
    Gpu *gpu = device;
    int64_t bytes = eviction_bytes(gpu);
    KS_TRY(make_spare(gpu, why));
    if (!gpu->spare_is_zero)
        KS_TRY(cuda_status(cudaMemsetAsync(gpu->spare, 0, bytes, gpu->stream), why));
    gpu->spare_is_zero = true;
    return cuda_status(launch_read(gpu->spare, bytes, gpu->stream), why);
}

static ks_status check(void *device, ks_check *job)
{
    Gpu *gpu = device;
    KS_TRY(make_spare(gpu, &job->why));
    gpu->spare_is_zero = false;
    return check_outputs(job, gpu->spare, spare_bytes(gpu), &gpu->pool, gpu->stream);
}

static int64_t free_bytes(void *device)
{
    size_t unused = 0, total = 0;
    cudaMemGetInfo(&unused, &total);
    return (int64_t)(unused + pool_idle_bytes(&((Gpu *)device)->pool));
}

static ks_status record(void *device, ks_enqueue enqueue, void *context, void **recording,
                        ks_message *why)
{
    Gpu *gpu = device;
    cudaGraphExec_t graph = NULL;
    ks_status status = timer_record(gpu->stream, enqueue, context, &graph, why);
    *recording = graph;
    return status;
}

static ks_status replay(void *device, void *recording, double *elapsed_s, ks_message *why)
{
    Gpu *gpu = device;
    return timer_replay(gpu->stream, recording, elapsed_s, why);
}

static void forget(void *device, void *recording)
{
    if (recording)
        cudaGraphExecDestroy(recording);
}

static void sense(void *device, bool energy, ks_sensors *sensors)
{
    Gpu *gpu = device;
    nvml_sense(&gpu->card, energy, sensors);
}

static void count_errors(void *device, ks_errors *errors)
{
    nvml_count_errors(&((Gpu *)device)->card, errors);
}

static bool has_type(void *device, ks_dtype dtype)
{
    ks_message unused;
    return cuda_has_type(dtype, &unused) == KS_OK;
}

const ks_backend cuda_backend = {
    .name = "cuda",
    .help = "NVIDIA GPUs",
    .count = devices_count,
    .describe = devices_describe,
    .open = open_gpu,
    .close = close_gpu,
    .alloc = alloc,
    .free = release,
    .copy = copy,
    .fill = fill,
    .poison = poison,
    .scan = scan,
    .gather = gather,
    .sync = sync_all,
    .evict = evict,
    .record = record,
    .replay = replay,
    .forget = forget,
    .sense = sense,
    .digest = digest,
    .compare = compare,
    .eviction_bytes = eviction_bytes,
    .free_bytes = free_bytes,
    .count_errors = count_errors,
    .has_type = has_type,
    .check = check,
    .is_slowed = is_slowed,
};
