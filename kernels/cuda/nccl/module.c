/* The five collectives on NCCL. */
#include "cuda/nccl/communicator.h"
#include "ops/collective.h"

typedef struct Collective {
    ncclComm_t communicator;
    ncclDataType_t type;
    ks_collective_shape shape;
} Collective;

/* The 8-bit types are only ever moved, never summed. */
static const ncclDataType_t TYPES[KS_INT32 + 1] = {
    [KS_F64] = ncclFloat64,   [KS_F32] = ncclFloat32, [KS_F16] = ncclFloat16,
    [KS_BF16] = ncclBfloat16, [KS_FP8] = ncclUint8,   [KS_INT8] = ncclInt8,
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

static ks_status prepare(ks_task *task, void *const *operands, void *stream)
{
    ncclComm_t communicator = NULL;
    KS_TRY(communicator_of(task->group, &communicator, &task->why));
    Collective *c = task->state = malloc(sizeof *c);
    if (!c)
        return ks_fail(&task->why, KS_OOM, "out of host memory");
    *c = (Collective){communicator, TYPES[task->problem->dtype],
                      ks_collective_shape_of(task->problem)};
    name_algorithm(task);
    return KS_OK;
}

static void release(ks_task *task)
{
    free(task->state);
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

static ks_status exchange_shares(ks_task *task, const char *send, char *receive, void *stream)
{
    const Collective *c = task->state;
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

static ks_status all_to_all(ks_task *task, void *const *operands, void *stream)
{
    KS_TRY(nccl_status(ncclGroupStart(), &task->why));
    ks_status status = exchange_shares(task, operands[KS_COLLECTIVE_SEND],
                                       operands[KS_COLLECTIVE_RECEIVE], stream);
    ncclResult_t ended = ncclGroupEnd();
    return status != KS_OK ? status : nccl_status(ended, &task->why);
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
        .size = sizeof(ks_impl), .name = "nccl", .op = (collective), .backend = "cuda",            \
        .help = "NVIDIA's collective library", .prepare = prepare, .run = (call),                  \
        .release = release                                                                         \
    }

static const ks_impl *const impls[] = {
    NCCL_IMPL("all_reduce", all_reduce),         NCCL_IMPL("all_gather", all_gather),
    NCCL_IMPL("reduce_scatter", reduce_scatter), NCCL_IMPL("broadcast", broadcast),
    NCCL_IMPL("all_to_all", all_to_all),         NULL,
};

KS_MODULE(.impls = impls, .library = library);
