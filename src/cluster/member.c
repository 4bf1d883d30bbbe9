#include "cluster/member.h"

#include "cluster/stop.h"
#include "executor/binding.h"
#include "measure/measure.h"
#include "model/clock.h"
#include "model/codec.h"

#define INVITATION "(@a{sv}@ai)"

typedef struct {
    KsTeam team; /* first, so that the callbacks find the rest */
    MPI_Comm comm;
} Team;

struct KsMember {
    KsJob *job;
    const KsFleet *fleet;
    const KsRegistry *registry;
    GHashTable *teams;   /* by backend and ranks; a library may keep state for a communicator */
    GHashTable *benches; /* by backend */
};

static MPI_Comm comm_of(const void *team)
{
    return ((const Team *)team)->comm;
}

static void barrier(const ks_group *group)
{
    MPI_Barrier(comm_of(group));
}

static void broadcast(const ks_group *group, void *data, int bytes, int root)
{
    MPI_Bcast(data, bytes, MPI_BYTE, root, comm_of(group));
}

static void maximum(const KsTeam *team, double *values, int count)
{
    MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_MAX, comm_of(team));
}

static gboolean any_of(const KsTeam *team, gboolean own)
{
    double value = own;
    maximum(team, &value, 1);
    return value > 0;
}

/* Communicators are left to MPI_Finalize: freeing one is itself a collective. */
KsMember *ks_member_new(KsJob *job, const KsFleet *fleet, const KsRegistry *registry)
{
    KsMember *member = g_new(KsMember, 1);
    *member = (KsMember){
        job, fleet, registry, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)ks_bench_close)};
    return member;
}

void ks_member_free(KsMember *member)
{
    g_hash_table_unref(member->benches);
    g_hash_table_unref(member->teams);
    g_free(member);
}

GVariant *ks_member_invitation(const KsResult *row, const GPtrArray *group)
{
    GVariantBuilder ranks = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("ai"));
    for (guint i = 0; i < group->len; i++)
        g_variant_builder_add(&ranks, "i", ((const KsSeat *)group->pdata[i])->rank);
    return g_variant_new(INVITATION, ks_result_encode(row), g_variant_builder_end(&ranks));
}

static Team *team_new(GVariant *ranks, gboolean shared)
{
    gsize count = 0;
    const int *rank = g_variant_get_fixed_array(ranks, &count, sizeof *rank);
    Team *team = g_new(Team, 1);
    MPI_Group world, group;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, (int)count, rank, &group);
    MPI_Comm_create_group(MPI_COMM_WORLD, group, 0, &team->comm);
    team->team =
        (KsTeam){{sizeof(ks_group), 0, (int)count, &team->comm, shared, barrier, broadcast},
                 maximum,
                 ks_stop_requested};
    MPI_Comm_rank(team->comm, &team->team.group.rank);
    MPI_Group_free(&group);
    MPI_Group_free(&world);
    return team;
}

static const KsTeam *team_for(KsMember *member, const KsResult *row, GVariant *ranks)
{
    g_autofree char *list = g_variant_print(ranks, FALSE);
    g_autofree char *key = g_strconcat(row->spec.backend, list, NULL);
    Team *team = g_hash_table_lookup(member->teams, key);
    if (!team) {
        team = team_new(ranks, row->shared != 0);
        g_hash_table_insert(member->teams, g_steal_pointer(&key), team);
    }
    return &team->team;
}

static KsBench *bench_for(KsMember *member, const KsSeat *seat, const KsCase *spec)
{
    KsBench *bench = g_hash_table_lookup(member->benches, seat->device.backend);
    if (!bench) {
        bench = ks_bench_open(member->registry, seat->device.backend, seat->device.uuid, 1,
                              seat->host_memory_bytes);
        g_hash_table_insert(member->benches, (char *)seat->device.backend, bench);
    }
    bench->threads = ks_seat_threads(seat, spec);
    return bench;
}

void ks_member_take_part(KsMember *member, GVariant *invitation)
{
    double start_s = ks_now_s();
    g_autoptr(GVariant) fields = NULL, ranks = NULL;
    g_variant_get(invitation, INVITATION, &fields, &ranks);
    g_autoptr(KsResult) row = ks_result_decode(fields);
    const KsSeat *seat = ks_fleet_seat(member->fleet, member->job->rank, row->spec.backend);
    ks_bind_to_cpus((const int *)seat->cpus->data, (int)seat->cpus->len, NULL);

    const KsTeam *team = team_for(member, row, ranks);
    ks_measure(bench_for(member, seat, &row->spec), team, row);
    row->wall_s = ks_now_s() - start_s;
    gboolean interrupted = any_of(team, ks_stop_requested());
    if (team->group.rank == 0)
        ks_mail_send(member->job->mail, 0, KS_MAIL_RESULT,
                     interrupted ? NULL : ks_result_encode(row));
}
