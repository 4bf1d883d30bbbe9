/* The collectives on the MPI library that launched the job. */
#include <limits.h>
#include <mpi.h>

#include "cpu/state.h"
#include "ops/collective.h"

typedef struct exchange {
    MPI_Comm comm;
    MPI_Datatype type;
    int count, share; /* the whole buffer, and one rank's share; a call uses only one that fits */
    bool both_ways;
} exchange;

static ks_status check_count(ks_task *task, int64_t count)
{
    if (count <= INT_MAX)
        return KS_OK;
    return ks_fail(&task->why, KS_UNSUPPORTED, "%lld elements are past MPI's 32-bit counts",
                   (long long)count);
}

static ks_status supports_whole(ks_task *task)
{
    return check_count(task, ks_collective_shape_of(task->problem).count);
}

static ks_status supports_shares(ks_task *task)
{
    return check_count(task, ks_collective_shape_of(task->problem).share);
}

/* Whole, since a reduce_scatter may be carried out as a reduction and then a scatter. */
static ks_status supports_sum(ks_task *task)
{
    KS_TRY(ks_require_f32_or_f64(task));
    return supports_whole(task);
}

static ks_status supports_pair(ks_task *task)
{
    KS_TRY(ks_require_two_members(task));
    return supports_whole(task);
}

static ks_status prepare(ks_task *task, void *const *operands, void *stream)
{
    ks_collective_shape shape = ks_collective_shape_of(task->problem);
    int64_t bytes = ks_dtype_bytes(task->problem->dtype);
    exchange self = {*(MPI_Comm *)task->group->mpi_comm, MPI_UINT8_T, (int)shape.count,
                     (int)shape.share};
    if (bytes > 1)
        self.type = bytes == 8 ? MPI_DOUBLE : bytes == 4 ? MPI_FLOAT : MPI_UINT16_T;
    return ks_keep_state(task, &self, sizeof self);
}

static ks_status prepare_pair(ks_task *task, void *const *operands, void *stream)
{
    KS_TRY(prepare(task, operands, stream));
    ((exchange *)task->state)->both_ways = ks_both_ways(task->problem);
    return KS_OK;
}

static ks_status check(ks_task *task, int error)
{
    if (error == MPI_SUCCESS)
        return KS_OK;
    char text[MPI_MAX_ERROR_STRING];
    int length = 0;
    MPI_Error_string(error, text, &length);
    return ks_fail(&task->why, KS_ERROR, "%.*s", length, text);
}

static ks_status all_reduce(ks_task *task, void *const *operands, void *stream)
{
    const exchange *e = task->state;
    return check(task, MPI_Allreduce(operands[KS_COLLECTIVE_SEND], operands[KS_COLLECTIVE_RECEIVE],
                                     e->count, e->type, MPI_SUM, e->comm));
}

static ks_status all_gather(ks_task *task, void *const *operands, void *stream)
{
    const exchange *e = task->state;
    return check(task, MPI_Allgather(operands[KS_COLLECTIVE_SEND], e->share, e->type,
                                     operands[KS_COLLECTIVE_RECEIVE], e->share, e->type, e->comm));
}

static ks_status reduce_scatter(ks_task *task, void *const *operands, void *stream)
{
    const exchange *e = task->state;
    return check(task, MPI_Reduce_scatter_block(operands[KS_COLLECTIVE_SEND],
                                                operands[KS_COLLECTIVE_RECEIVE], e->share, e->type,
                                                MPI_SUM, e->comm));
}

/* MPI's broadcast is in place, so the root copies its own, once the others have theirs. */
static ks_status broadcast(ks_task *task, void *const *operands, void *stream)
{
    const exchange *e = task->state;
    void *send = operands[KS_COLLECTIVE_SEND], *receive = operands[KS_COLLECTIVE_RECEIVE];
    bool root = task->group->rank == KS_COLLECTIVE_ROOT;
    int error = MPI_Bcast(root ? send : receive, e->count, e->type, KS_COLLECTIVE_ROOT, e->comm);
    if (root)
        memcpy(receive, send, e->count * ks_dtype_bytes(task->problem->dtype));
    return check(task, error);
}

static ks_status all_to_all(ks_task *task, void *const *operands, void *stream)
{
    const exchange *e = task->state;
    return check(task, MPI_Alltoall(operands[KS_COLLECTIVE_SEND], e->share, e->type,
                                    operands[KS_COLLECTIVE_RECEIVE], e->share, e->type, e->comm));
}

static ks_status send_recv(ks_task *task, void *const *operands, void *stream)
{
    const exchange *e = task->state;
    void *send = operands[KS_COLLECTIVE_SEND], *receive = operands[KS_COLLECTIVE_RECEIVE];
    int peer = 1 - task->group->rank;
    if (e->both_ways)
        return check(task, MPI_Sendrecv(send, e->count, e->type, peer, 0, receive, e->count,
                                        e->type, peer, 0, e->comm, MPI_STATUS_IGNORE));
    for (int sender = 0; sender < 2; sender++)
        KS_TRY(check(task, sender == peer ? MPI_Recv(receive, e->count, e->type, peer, 0, e->comm,
                                                     MPI_STATUS_IGNORE)
                                          : MPI_Send(send, e->count, e->type, peer, 0, e->comm)));
    return KS_OK;
}

/* Open MPI's text goes on about its package after a comma. MPICH's is a table, padded with blanks.
 */
static const char *library(void)
{
    static char text[MPI_MAX_LIBRARY_VERSION_STRING];
    int length = 0;
    MPI_Get_library_version(text, &length);
    text[strcspn(text, ",\n")] = '\0';
    char version[32];
    if (sscanf(text, "MPICH Version: %31s", version) == 1)
        snprintf(text, sizeof text, "MPICH %s", version);
    return text;
}

#define ON_MPI(op_name) .name = "mpi", .op = (op_name), .backend = "cpu"

static const ks_impl *const impls[] = {
    &(ks_impl){ON_MPI("all_reduce"), "MPI_Allreduce", .supports = supports_sum, .prepare = prepare,
               .run = all_reduce},
    &(ks_impl){ON_MPI("all_gather"), "MPI_Allgather", .supports = supports_shares,
               .prepare = prepare, .run = all_gather},
    &(ks_impl){ON_MPI("reduce_scatter"), "MPI_Reduce_scatter_block", .supports = supports_sum,
               .prepare = prepare, .run = reduce_scatter},
    &(ks_impl){ON_MPI("broadcast"), "MPI_Bcast, and a copy on the root", .supports = supports_whole,
               .prepare = prepare, .run = broadcast},
    &(ks_impl){ON_MPI("all_to_all"), "MPI_Alltoall", .supports = supports_shares,
               .prepare = prepare, .run = all_to_all},
    &(ks_impl){ON_MPI("send_recv"), "MPI_Send and MPI_Recv, or MPI_Sendrecv",
               .supports = supports_pair, .prepare = prepare_pair, .run = send_recv},
    NULL,
};

KS_MODULE(.impls = impls, .library = library);
