#include "cuda/nccl/communicator.h"

#include <unistd.h>

typedef struct Member {
    uint64_t host;
    int64_t process, failures;
} Member;

/* Only the last group's is kept, since each has threads and buffers. Its key hashes the members. */
static ncclComm_t held;
static uint64_t held_key;
static int64_t held_failures; /* if there have been more since, it may be aborted already */
static _Atomic int64_t failures;

ks_status nccl_status(ncclResult_t result, ks_message *why)
{
    if (result == ncclSuccess)
        return KS_OK;
    failures++;
    const char *detail = ncclGetLastError(NULL);
    return ks_fail(why, KS_ERROR, "NCCL: %s%s%.*s", ncclGetErrorString(result), *detail ? ": " : "",
                   (int)strcspn(detail, "\n"), detail);
}

/* FNV-1a */
static const uint64_t EMPTY_HASH = 0xcbf29ce484222325ULL;

static uint64_t extend_hash(uint64_t hash, const void *data, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        hash = (hash ^ ((const unsigned char *)data)[i]) * 0x100000001b3ULL;
    return hash;
}

static Member this_member(void)
{
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    return (Member){extend_hash(EMPTY_HASH, host, strlen(host)), getpid(), failures};
}

/* Sets `is_held` if every member still has this group's communicator. */
static uint64_t hash_members(const ks_group *group, bool *one_host, bool *is_held)
{
    Member me = this_member();
    uint64_t key = EMPTY_HASH;
    *one_host = *is_held = true;
    for (int rank = 0; rank < group->ranks; rank++) {
        struct {
            Member member;
            uint64_t held_key;
        } other = {me, held_key};
        group->broadcast(group, &other, sizeof other, rank);
        key = extend_hash(key, &other.member, sizeof other.member);
        *one_host = *one_host && other.member.host == me.host;
        *is_held = *is_held && other.held_key == held_key;
    }
    *is_held = *is_held && key == held_key;
    return key;
}

/* NCCL refuses two ranks on one GPU of one host, so each rank poses as a host of its own. */
static void allow_sharing(bool one_host)
{
    Member me = this_member();
    char name[48];
    snprintf(name, sizeof name, "ksweep-%llx-%lld", (unsigned long long)me.host,
             (long long)me.process);
    setenv("NCCL_HOSTID", name, true);
    if (one_host)
        setenv("NCCL_SOCKET_IFNAME", "lo", false);
}

static ks_status join(const ks_group *group, ncclComm_t *communicator, ks_message *why)
{
    struct {
        ks_status status;
        ks_message why;
        ncclUniqueId id;
    } invitation = {0};
    if (group->rank == 0)
        invitation.status = nccl_status(ncclGetUniqueId(&invitation.id), &invitation.why);
    group->broadcast(group, &invitation, sizeof invitation, 0);
    if (invitation.status != KS_OK) {
        *why = invitation.why;
        return invitation.status;
    }
    return nccl_status(ncclCommInitRank(communicator, group->ranks, invitation.id, group->rank),
                       why);
}

ks_status communicator_of(const ks_group *group, ncclComm_t *communicator, ks_message *why)
{
    bool one_host = false, is_held = false;
    uint64_t key = hash_members(group, &one_host, &is_held);
    if (!is_held) {
        if (held_key &&
            held_failures ==
                failures) /* unlike ncclCommDestroy, this does not wait for its other members */
            ncclCommAbort(held);
        held_key = 0;
        if (group->shared)
            allow_sharing(one_host);
        KS_TRY(join(group, &held, why));
        held_key = key;
        held_failures = failures;
    }
    *communicator = held;
    return KS_OK;
}
