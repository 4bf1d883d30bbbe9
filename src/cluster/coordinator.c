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

static void add_homeless(Work *work, const KsCase *spec, KsReason reason, const char *message)
{
    KsResult *result = ks_result_new(spec);
    ks_result_set_status(result, reason, message);
    g_ptr_array_add(work->homeless, result);
}

static void add_round(Work *work, const KsCampaign *campaign, const KsCase *spec, void **groups,
                      guint count)
{
    KsRound *round = ks_round_new(campaign, spec, (GPtrArray **)groups, count);
    work->round_rows += round->rows->len;
    if (round->rows->len > 0)
        g_ptr_array_add(work->rounds, round);
    else
        ks_round_free(round);
}

static void add_collective(Work *work, const KsCampaign *campaign, const KsCase *spec)
{
    KsValue kind;
    ks_case_lookup(spec, "group", &kind);
    g_autoptr(GPtrArray) rounds = ks_group_rounds(campaign->fleet->seats, spec->backend, kind.text);
    if (rounds->len == 0)
        add_homeless(
            work, spec,
            campaign->fleet->seats->len > KS_MAX_ALL_PAIRS && g_str_equal(kind.text, "all_pairs")
                ? KS_TOO_MANY_PAIRS
                : KS_NO_GROUP,
            g_str_equal(kind.text, "all_pairs")
                ? "group=all_pairs needs from 2 to " G_STRINGIFY(KS_MAX_ALL_PAIRS) " devices"
                : "group=pairs needs two nodes");
    for (guint i = 0; i < rounds->len; i++) {
        const GPtrArray *groups = rounds->pdata[i];
        guint at_once = g_str_equal(spec->neighbours, "idle") ? 1 : groups->len;
        for (guint first = 0; first < groups->len; first += at_once)
            add_round(work, campaign, spec, groups->pdata + first, at_once);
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
            add_homeless(work, spec, KS_NO_DEVICE, ks_fleet_fault(campaign->fleet, backend));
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

static gboolean run_rounds(KsCampaign *campaign, GPtrArray *rounds)
{
    const KsSink *sink = &campaign->sink;
    gboolean going = TRUE;
    if (rounds->len > 0 && !campaign->member) {
        campaign->member = ks_member_new(campaign->job, campaign->fleet, campaign->registry);
        going = !ks_stop_requested() && sink->secure(sink->data);
    }
    g_ptr_array_sort(rounds, compare_repeats);
    for (guint i = 0; going && i < rounds->len; i++) {
        going = !ks_stop_requested() && ks_round_run(rounds->pdata[i], campaign);
        g_ptr_array_set_size(((KsRound *)rounds->pdata[i])->rows, 0);
    }
    return going;
}

gboolean ks_coordinate(KsCampaign *campaign, const GPtrArray *cases)
{
    const KsSink *sink = &campaign->sink;
    if (!campaign->standing)
        campaign->standing = ks_standing_new(sink->blame, sink->data);
    g_autoptr(GPtrArray) single = g_ptr_array_new();
    g_autoptr(GPtrArray) rounds = g_ptr_array_new_with_free_func((GDestroyNotify)ks_round_free);
    g_autoptr(GPtrArray) homeless = g_ptr_array_new_with_free_func((GDestroyNotify)ks_result_free);
    Work work = {single, rounds, homeless};
    sort_cases(&work, campaign, cases);
    int64_t single_rows = 0;
    g_autoptr(KsDispatcher) dispatcher = ks_dispatcher_new(campaign, single, &single_rows);
    sink->expect(homeless->len + single_rows + work.round_rows, sink->data);
    for (guint i = 0; i < homeless->len; i++)
        if (!sink->record(g_steal_pointer(&homeless->pdata[i]), sink->data))
            return FALSE;
    return ks_dispatch(dispatcher) && run_rounds(campaign, rounds);
}

void ks_campaign_clear(KsCampaign *campaign)
{
    g_clear_pointer(&campaign->standing, ks_standing_free);
    g_clear_pointer(&campaign->member, ks_member_free);
}

const char *ks_campaign_absence(const KsCampaign *campaign, const KsSeat *seat)
{
    if (ks_standing_is_retired(campaign->standing, &seat->device))
        return ks_intern_printf("%s (%s) was retired", seat->device.host, seat->device.uuid);
    return campaign->job->peers[seat->rank].lost;
}
