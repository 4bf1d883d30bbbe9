#include "cuda/nccl/communicator.h"

#include <unistd.h>

typedef struct Member {
    uint64_t host;
    int64_t process, failures;
} Member;

/* The key hashes the members in order, so either all of them hold a communicator or none does. */
typedef struct CachedCommunicator {
    uint64_t key;
    ncclComm_t communicator;
    struct CachedCommunicator *next;
} CachedCommunicator;

static CachedCommunicator *cache;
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

static uint64_t hash_members(const ks_group *group, bool *one_host)
{
    Member me = this_member();
    uint64_t key = EMPTY_HASH;
    *one_host = true;
    for (int rank = 0; rank < group->ranks; rank++) {
        Member member = me;
        group->broadcast(group, &member, sizeof member, rank);
        key = extend_hash(key, &member, sizeof member);
        *one_host = *one_host && member.host == me.host;
    }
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
    bool one_host = false;
    uint64_t key = hash_members(group, &one_host);
    for (const CachedCommunicator *entry = cache; entry; entry = entry->next) {
        if (entry->key == key) {
            *communicator = entry->communicator;
            return KS_OK;
        }
    }
    if (group->shared)
        allow_sharing(one_host);
    KS_TRY(join(group, communicator, why));
    CachedCommunicator *entry = malloc(sizeof *entry);
    if (!entry)
        return nccl_status(ncclSystemError, why);
    *entry = (CachedCommunicator){key, *communicator, cache};
    cache = entry;
    return KS_OK;
}
