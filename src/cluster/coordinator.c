#include "cluster/coordinator.h"

#include "cluster/dispatch.h"
#include "cluster/groups.h"
#include "cluster/round.h"
#include "cluster/stop.h"

/* The pending work, by how it is done. */
typedef struct {
    GPtrArray *single;   /* KsCase, for one device */
    GPtrArray *rounds;   /* KsRound */
    GPtrArray *homeless; /* KsResult of cases that have nowhere to run */
    int64_t round_rows;
} Work;

static void add_homeless(Work *work, const KsCase *spec, const char *reason)
{
    KsResult *result = ks_result_new(spec);
    ks_result_set_status(result, KS_UNAVAILABLE, reason);
    g_ptr_array_add(work->homeless, result);
}

static void add_collective(Work *work, const KsCampaign *campaign, const KsCase *spec)
{
    KsValue kind;
    ks_case_lookup(spec, "group", &kind);
    g_autoptr(GPtrArray) rounds = ks_group_rounds(campaign->fleet->seats, spec->backend, kind.text);
    if (rounds->len == 0)
        add_homeless(work, spec, "group=pairs needs two nodes");
    for (guint i = 0; i < rounds->len; i++) {
        KsRound *round = ks_round_new(campaign, spec, rounds->pdata[i]);
        work->round_rows += round->rows->len;
        if (round->rows->len > 0)
            g_ptr_array_add(work->rounds, round);
        else
            ks_round_free(round);
    }
}

static void sort_cases(Work *work, const KsCampaign *campaign, const GPtrArray *cases)
{
    const char *backend = NULL;
    gboolean present = FALSE;
    for (guint i = 0; i < cases->len; i++) {
        KsCase *spec = cases->pdata[i];
        if (backend != spec->backend) {
            backend = spec->backend;
            present = ks_fleet_found(campaign->fleet, backend) > 0;
        }
        if (!present)
            add_homeless(work, spec, ks_fleet_fault(campaign->fleet, backend));
        else if (ks_registry_op(campaign->registry, spec->op)->collective)
            add_collective(work, campaign, spec);
        else
            g_ptr_array_add(work->single, spec);
    }
}

static int compare_repeats(const void *a, const void *b)
{
    const KsResult *x = (*(KsRound *const *)a)->rows->pdata[0],
                   *y = (*(KsRound *const *)b)->rows->pdata[0];
    return (x->spec.repeat > y->spec.repeat) - (x->spec.repeat < y->spec.repeat);
}

/* MPI cannot run a collective around a rank that is lost. */
static gboolean run_rounds(const KsCampaign *campaign, GPtrArray *rounds, const char *loss)
{
    const KsSink *sink = &campaign->sink;
    gboolean going = rounds->len == 0 || (!ks_stop_requested() && sink->secure(sink->data));
    KsMember *member = ks_member_new(campaign->job, campaign->fleet, campaign->registry);
    g_ptr_array_sort(rounds, compare_repeats);
    for (guint i = 0; going && i < rounds->len; i++)
        going = loss ? ks_round_fail(rounds->pdata[i], campaign, loss)
                     : !ks_stop_requested() && ks_round_run(rounds->pdata[i], campaign, member);
    ks_member_free(member);
    return going;
}

gboolean ks_coordinate(const KsCampaign *campaign, const GPtrArray *cases)
{
    const KsSink *sink = &campaign->sink;
    g_autoptr(GPtrArray) single = g_ptr_array_new();
    g_autoptr(GPtrArray) rounds = g_ptr_array_new_with_free_func((GDestroyNotify)ks_round_free);
    g_autoptr(GPtrArray) homeless = g_ptr_array_new_with_free_func((GDestroyNotify)ks_result_free);
    Work work = {single, rounds, homeless};
    sort_cases(&work, campaign, cases);
    g_autoptr(KsSchedule) schedule =
        ks_schedule_new(campaign->fleet->seats, campaign->job->ranks, single, campaign->replicate,
                        sink->is_pending, sink->data);
    sink->begin(homeless->len + ks_schedule_left(schedule) + work.round_rows, sink->data);
    for (guint i = 0; i < homeless->len; i++)
        if (!sink->record(g_steal_pointer(&homeless->pdata[i]), sink->data))
            return FALSE;
    const char *loss = NULL;
    return ks_dispatch(campaign, schedule, &loss) && run_rounds(campaign, rounds, loss);
}
