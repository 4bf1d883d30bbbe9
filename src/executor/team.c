#include "executor/team.h"

#include <sched.h>
#include <unistd.h>

/* An answer may start a timed sample. Waking from a sleep would start the members at different
 * times, so this spins, as MPI does. */
static void exchange(const void *team, int root, void *data, size_t size)
{
    const KsExecutorTeam *self = team;
    const char *fault = self->device->own_fault;
    ks_channel_send(self->channel, KS_CHANNEL_STEP,
                    g_variant_new(KS_STEP, root,
                                  g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, data, size, 1),
                                  fault ? ks_intern(fault) : ""));
    g_autoptr(GVariant) answer = NULL;
    for (KsChannelKind kind; !(answer = ks_channel_receive(self->channel, 0, &kind)); sched_yield())
        if (self->channel->closed)
            _exit(EXIT_FAILURE);
    if (size > 0)
        memcpy(data, g_variant_get_data(answer), size);
}

static void barrier(const ks_group *group)
{
    exchange(group, KS_MAXIMUM, NULL, 0);
}

static void broadcast(const ks_group *group, void *data, int bytes, int root)
{
    exchange(group, root, data, bytes);
}

static void maximum(const KsTeam *team, double *values, int count)
{
    exchange(team, KS_MAXIMUM, values, count * sizeof *values);
}

KsExecutorTeam ks_executor_team(KsChannel *channel, const KsOpenDevice *device, const KsResult *row,
                                int rank)
{
    ks_group group = {rank, (int)row->member_count, NULL, row->shared != 0, barrier, broadcast};
    return (KsExecutorTeam){{group, maximum}, channel, device};
}
