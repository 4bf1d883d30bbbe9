/* The collectives on NCCL. */
#include "cuda/nccl/watchdog.h"
#include "cuda/status.h"
#include "ops/collective.h"

typedef struct Collective {
    ncclComm_t communicator;
    ncclDataType_t type;
    ks_collective_shape shape;
    bool both_ways;
} Collective;

/* Queues a collective; an implementation's `data`. */
typedef ks_status (*Call)(ks_task *task, void *const *operands, void *stream);

/* Up to NCCL 2.23 the header hides the name from C. */
#define NCCL_BFLOAT16 ((ncclDataType_t)9)

/* The 8-bit types are only ever moved, never summed. */
static const ncclDataType_t TYPES[KS_INT32 + 1] = {
    [KS_F64] = ncclFloat64,    [KS_F32] = ncclFloat32, [KS_F16] = ncclFloat16,
    [KS_BF16] = NCCL_BFLOAT16, [KS_FP8] = ncclUint8,   [KS_INT8] = ncclInt8,
};

/* NCCL does not tell what it chose; the environment is how a user overrules it. */
static void name_algorithm(ks_task *task)
{
    const char *algorithm = getenv("NCCL_ALGO"), *protocol = getenv("NCCL_PROTO");
    char *name = task->algorithm.text;
    if (task->group->ranks == 1)
        snprintf(name, sizeof task->algorithm.text, "one rank: a local copy");
    else
        snprintf(name, sizeof task->algorithm.text, "algorithm=%s protocol=%s%s",
                 algorithm ? algorithm : "auto", protocol ? protocol : "auto",
                 task->group->shared ? ", over the network between ranks on one GPU" : "");
}

static ks_status all_reduce(ks_task *task, void *const *operands, void *stream)
{
    const Collective *c = task->state;
    return nccl_status(ncclAllReduce(operands[KS_COLLECTIVE_SEND], operands[KS_COLLECTIVE_RECEIVE],
                                     c->shape.count, c->type, ncclSum, c->communicator, stream),
                       &task->why);
}

static ks_status all_gather(ks_task *task, void *const *operands, void *stream)
{
    const Collective *c = task->state;
    return nccl_status(ncclAllGather(operands[KS_COLLECTIVE_SEND], operands[KS_COLLECTIVE_RECEIVE],
                                     c->shape.share, c->type, c->communicator, stream),
                       &task->why);
}

static ks_status reduce_scatter(ks_task *task, void *const *operands, void *stream)
{
    const Collective *c = task->state;
    return nccl_status(ncclReduceScatter(operands[KS_COLLECTIVE_SEND],
                                         operands[KS_COLLECTIVE_RECEIVE], c->shape.share, c->type,
                                         ncclSum, c->communicator, stream),
                       &task->why);
}

static ks_status broadcast(ks_task *task, void *const *operands, void *stream)
{
    const Collective *c = task->state;
    return nccl_status(ncclBroadcast(operands[KS_COLLECTIVE_SEND], operands[KS_COLLECTIVE_RECEIVE],
                                     c->shape.count, c->type, KS_COLLECTIVE_ROOT, c->communicator,
                                     stream),
                       &task->why);
}

static ks_status exchange_shares(ks_task *task, void *const *operands, void *stream)
{
    const Collective *c = task->state;
    char *send = operands[KS_COLLECTIVE_SEND], *receive = operands[KS_COLLECTIVE_RECEIVE];
    int64_t share_bytes = c->shape.share * ks_dtype_bytes(task->problem->dtype);
    for (int peer = 0; peer < task->group->ranks; peer++) {
        KS_TRY(nccl_status(ncclSend(send + peer * share_bytes, c->shape.share, c->type, peer,
                                    c->communicator, stream),
                           &task->why));
        KS_TRY(nccl_status(ncclRecv(receive + peer * share_bytes, c->shape.share, c->type, peer,
                                    c->communicator, stream),
                           &task->why));
    }
    return KS_OK;
}

static ks_status round_trip(ks_task *task, void *const *operands, void *stream)
{
    const Collective *c = task->state;
    void *send = operands[KS_COLLECTIVE_SEND], *receive = operands[KS_COLLECTIVE_RECEIVE];
    int peer = 1 - task->group->rank;
    for (int sender = 0; sender < 2; sender++)
        KS_TRY(nccl_status(
            sender == peer
                ? ncclRecv(receive, c->shape.count, c->type, peer, c->communicator, stream)
                : ncclSend(send, c->shape.count, c->type, peer, c->communicator, stream),
            &task->why));
    return KS_OK;
}

static ks_status all_at_once(Call transfers, ks_task *task, void *const *operands, void *stream)
{
    KS_TRY(nccl_status(ncclGroupStart(), &task->why));
    ks_status status = transfers(task, operands, stream);
    ncclResult_t ended = ncclGroupEnd();
    return status != KS_OK ? status : nccl_status(ended, &task->why);
}

static ks_status all_to_all(ks_task *task, void *const *operands, void *stream)
{
    return all_at_once(exchange_shares, task, operands, stream);
}

static ks_status send_recv(ks_task *task, void *const *operands, void *stream)
{
    const Collective *c = task->state;
    return c->both_ways ? all_at_once(round_trip, task, operands, stream)
                        : round_trip(task, operands, stream);
}

static ks_status supports(ks_task *task)
{
    if (task->data == send_recv)
        KS_TRY(ks_require_two_members(task));
    return cuda_require_whole_gpu("NCCL", &task->why);
}

static ks_status prepare(ks_task *task, void *const *operands, void *stream)
{
    ncclComm_t communicator = NULL;
    KS_TRY(communicator_of(task->group, &communicator, &task->why));
    Collective *c = task->state = malloc(sizeof *c);
    if (!c)
        return ks_fail(&task->why, KS_OOM, "out of host memory");
    *c = (Collective){communicator, TYPES[task->problem->dtype],
                      ks_collective_shape_of(task->problem),
                      task->data == send_recv && ks_both_ways(task->problem)};
    name_algorithm(task);
    return watchdog_start(communicator, &task->why);
}

static ks_status run(ks_task *task, void *const *operands, void *stream)
{
    ks_status status = watchdog_pause(&task->why);
    if (status == KS_OK)
        status = ((Call)task->data)(task, operands, stream);
    watchdog_resume();
    return status;
}

static ks_status inspect(ks_task *task)
{
    ks_status status = watchdog_pause(&task->why);
    watchdog_resume();
    return status;
}

static void release(ks_task *task)
{
    watchdog_start(NULL, &task->why);
    free(task->state);
}

static const char *library(void)
{
    static char text[32];
    int version = 0;
    ncclGetVersion(&version);
    snprintf(text, sizeof text, "NCCL %d.%d.%d", version / 10000, version / 100 % 100,
             version % 100);
    return text;
}

#define NCCL_IMPL(collective, call)                                                                \
    &(const ks_impl)                                                                               \
    {                                                                                              \
        .name = "nccl", .op = (collective), .backend = "cuda",                                     \
        .help = "NVIDIA's collective library", .supports = supports, .prepare = prepare,           \
        .run = run, .release = release, .data = (call), .inspect = inspect                         \
    }

static const ks_impl *const impls[] = {
    NCCL_IMPL("all_reduce", all_reduce),
    NCCL_IMPL("all_gather", all_gather),
    NCCL_IMPL("reduce_scatter", reduce_scatter),
    NCCL_IMPL("broadcast", broadcast),
    NCCL_IMPL("all_to_all", all_to_all),
    NCCL_IMPL("send_recv", send_recv),
    NULL,
};

KS_MODULE(.impls = impls, .library = library);
