/* send_recv between two GPUs of one host. Each member copies straight from the other's send
 * buffer, which CUDA IPC maps, so no one writes to another's operands. Counters in device memory
 * say whose turn it is, which lets a recording be replayed. */
#include <dlfcn.h>
#include <map>
#include <unistd.h>
#include <vector>

#include "cuda/native/native.h"
#include "cuda/status.h"
#include "ops/collective.h"

namespace
{

struct Turns {
    uint64_t given, taken;
    volatile uint64_t granted; /* the other member's `given` */
};

struct Link {
    int64_t bytes;
    bool both_ways;
    Turns *own, *other;
    std::map<const void *, void *> peer_buffers; /* the other member's buffer for each of ours */
    std::vector<void *> mappings;
};

struct Outcome {
    ks_status status;
    ks_message why;
};

struct IpcHandle {
    cudaIpcMemHandle_t allocation;
    size_t offset;
};

__global__ void take_turns(Turns *own, Turns *other, bool give, bool take)
{
    if (give) {
        other->granted = ++own->given;
        __threadfence_system();
    }
    if (!take)
        return;
    uint64_t turn = ++own->taken;
    while (own->granted < turn)
        continue;
}

template <typename T> T exchange(const ks_group *group, const T &own)
{
    T both[2] = {own, own};
    for (int rank = 0; rank < 2; rank++)
        group->broadcast(group, &both[rank], sizeof own, rank);
    return both[1 - group->rank];
}

/* A member that went on alone would wait for its turn for ever. */
ks_status agree(ks_task *task, ks_status status)
{
    Outcome other = exchange(task->group, Outcome{status, task->why});
    if (status != KS_OK || other.status == KS_OK)
        return status;
    task->why = other.why;
    return other.status;
}

/* IPC shares whole allocations, and only the driver knows where one begins. */
ks_status export_buffer(const void *buffer, IpcHandle *handle, ks_message *why)
{
    using AddressRange = int (*)(void **base, size_t *bytes, const void *inside);
    static void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    auto find_range = (AddressRange)dlsym(driver, "cuMemGetAddressRange_v2");
    void *base = nullptr;
    size_t bytes = 0;
    if (!find_range || find_range(&base, &bytes, buffer) != 0)
        return ks_fail(why, KS_ERROR, "the CUDA driver does not know the buffer");
    handle->offset = (const char *)buffer - (const char *)base;
    return cuda_status(cudaIpcGetMemHandle(&handle->allocation, base), why);
}

ks_status map_peer_buffer(ks_task *task, const void *buffer)
{
    Link &link = *(Link *)task->state;
    IpcHandle own = {};
    KS_TRY(agree(task, export_buffer(buffer, &own, &task->why)));
    IpcHandle other = exchange(task->group, own);
    void *base = nullptr;
    cudaError_t error =
        cudaIpcOpenMemHandle(&base, other.allocation, cudaIpcMemLazyEnablePeerAccess);
    if (cuda_status(error, &task->why) != KS_OK)
        return agree(task, ks_fail(&task->why, KS_UNSUPPORTED,
                                   "these GPUs cannot map each other's memory (%s)",
                                   cudaGetErrorString(error)));
    link.mappings.push_back(base);
    link.peer_buffers[buffer] = (char *)base + other.offset;
    return agree(task, KS_OK);
}

/* Both members meet a new buffer in the same call, which may be one that is being recorded. */
ks_status find_peer_buffer(ks_task *task, const void *buffer, void **peer_buffer)
{
    Link &link = *(Link *)task->state;
    if (!link.peer_buffers.count(buffer)) {
        cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
        cudaThreadExchangeStreamCaptureMode(&mode);
        ks_status status = map_peer_buffer(task, buffer);
        cudaThreadExchangeStreamCaptureMode(&mode);
        KS_TRY(status);
    }
    *peer_buffer = link.peer_buffers[buffer];
    return KS_OK;
}

ks_status supports(ks_task *task)
{
    KS_TRY(ks_require_two_members(task));
    return cuda_require_whole_gpu("a peer copy", &task->why);
}

ks_status require_one_host(ks_task *task)
{
    ks_message host = {};
    gethostname(host.text, sizeof host.text - 1);
    if (strcmp(host.text, exchange(task->group, host).text) == 0)
        return KS_OK;
    return ks_fail(&task->why, KS_UNSUPPORTED, "a peer copy needs both GPUs in one host");
}

ks_status clear_turns(ks_task *task, Link &link, cudaStream_t stream)
{
    link.own = (Turns *)task->scratch(task, sizeof(Turns));
    if (!link.own)
        return ks_fail(&task->why, KS_OOM, "the GPU has no memory left");
    KS_TRY(cuda_status(cudaMemsetAsync(link.own, 0, sizeof(Turns), stream), &task->why));
    return cuda_status(cudaStreamSynchronize(stream), &task->why);
}

ks_status prepare(ks_task *task, void *const *operands, void *stream)
{
    const ks_problem *problem = task->problem;
    Link *link = new Link{ks_collective_shape_of(problem).count * ks_dtype_bytes(problem->dtype),
                          ks_both_ways(problem)};
    task->state = link;
    snprintf(task->algorithm.text, sizeof task->algorithm.text, "the receiver copies%s",
             task->group->shared ? ", within one GPU" : "");
    KS_TRY(require_one_host(task));
    KS_TRY(agree(task, clear_turns(task, *link, (cudaStream_t)stream)));
    void *peer_buffer = nullptr;
    KS_TRY(find_peer_buffer(task, link->own, &peer_buffer));
    link->other = (Turns *)peer_buffer;
    return find_peer_buffer(task, operands[KS_COLLECTIVE_SEND], &peer_buffer);
}

/* To send is to give the other member its turn. */
ks_status run(ks_task *task, void *const *operands, void *queue)
{
    const Link &link = *(const Link *)task->state;
    auto stream = (cudaStream_t)queue;
    void *source = nullptr;
    KS_TRY(find_peer_buffer(task, operands[KS_COLLECTIVE_SEND], &source));
    bool sends_first = link.both_ways || task->group->rank == 0;
    take_turns<<<1, 1, 0, stream>>>(link.own, link.other, sends_first, true);
    KS_TRY(cuda_status(cudaMemcpyAsync(operands[KS_COLLECTIVE_RECEIVE], source, link.bytes,
                                       cudaMemcpyDefault, stream),
                       &task->why));
    if (!sends_first)
        take_turns<<<1, 1, 0, stream>>>(link.own, link.other, true, false);
    return cuda_status(cudaGetLastError(), &task->why);
}

/* Memory must not be freed while the other member has it mapped. */
void release(ks_task *task)
{
    Link *link = (Link *)task->state;
    for (void *base : link->mappings)
        cudaIpcCloseMemHandle(base);
    delete link;
    task->group->barrier(task->group);
}

} // namespace

const ks_impl native_send_recv = {
    .name = "peer",
    .op = "send_recv",
    .backend = "cuda",
    .help = "a direct copy between two GPUs of one host",
    .supports = supports,
    .prepare = prepare,
    .run = run,
    .release = release,
};
