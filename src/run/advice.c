#include "run/advice.h"

#include "executor/probe.h"
#include "model/fault.h"
#include "model/sets.h"
#include "placement/cpu_unit.h"
#include "view/say.h"

#define SRUN (KS_IS_OPEN_MPI ? "srun --mpi=pmix" : "srun")

static void warn_of_hosts(const KsFleet *fleet, const char *backend)
{
    int most = ks_fleet_most_on_a_host(fleet, backend);
    const char *hosts = ks_fleet_short_hosts(fleet, backend, most);
    const char *torch = ks_fleet_fault(fleet, KS_TORCH_BACKEND);
    if (most == 0 && g_str_equal(backend, KS_USUAL_GPU) && !g_str_equal(torch, KS_NOT_SOUGHT) &&
        ks_fleet_most_on_a_host(fleet, KS_TORCH_BACKEND) == 0)
        ks_warn("backend %s is unavailable: %s; and for other GPUs: %s", backend,
                ks_fleet_fault(fleet, backend), torch);
    else if (most == 0)
        ks_warn("backend %s is unavailable: %s", backend, ks_fleet_fault(fleet, backend));
    else if (*hosts && !g_str_equal(backend, KS_HOST_BACKEND))
        ks_warn("a host has %d %s devices, but %s", most, backend, hosts);
}

static char *launch_line(const KsJob *job, int per_node)
{
    gboolean one_node = TRUE;
    for (int rank = 0; rank < job->ranks; rank++)
        one_node &= g_str_equal(job->peers[rank].host, job->peers[0].host);
    if (ks_job_is_under_srun())
        return g_strdup_printf("%s --ntasks-per-node=%d --cpu-bind=none", SRUN, per_node);
    if (one_node)
        return g_strdup_printf("mpirun -n %d", per_node);
    return KS_IS_OPEN_MPI ? g_strdup_printf("mpirun --map-by ppr:%d:node --bind-to none", per_node)
                          : g_strdup_printf("mpiexec -ppn %d", per_node);
}

static int count_idle_ranks(const KsJob *job, const KsFleet *fleet, const GPtrArray *backends)
{
    g_autoptr(GHashTable) busy = g_hash_table_new(NULL, NULL);
    KS_FOR_EACH (const KsAssignedDevice, assigned, fleet->assigned)
        if (ks_names_have(backends, assigned->device.backend))
            g_hash_table_add(busy, GINT_TO_POINTER(assigned->rank));
    return job->ranks - (int)g_hash_table_size(busy);
}

const char *ks_advise(const KsRequest *request, const KsJob *job, const KsFleet *fleet,
                      const GPtrArray *backends)
{
    g_autoptr(GString) waste = g_string_new(""), words = g_string_new("");
    int per_node = 0;
    KS_FOR_EACH (const char, backend, backends) {
        warn_of_hosts(fleet, backend);
        per_node = MAX(per_node, ks_fleet_most_on_a_host(fleet, backend));
        int unused = ks_fleet_found(fleet, backend) - ks_count_devices(fleet->assigned, backend);
        if (unused <= 0)
            continue;
        g_string_append_printf(words, "%s%s=%d", words->len ? " " : "", backend, unused);
        g_string_append_printf(waste, "%s%d of %d %s devices unused", waste->len ? ", " : "",
                               unused, ks_fleet_found(fleet, backend), backend);
    }
    int idle = count_idle_ranks(job, fleet, backends);
    if (idle > 0)
        g_string_append_printf(waste, "%s%d of %d ranks idle", waste->len ? ", " : "", idle,
                               job->ranks);
    if (waste->len == 0 || per_node == 0 || job->has_lost)
        return ks_intern(words->str);
    g_autofree char *line = launch_line(job, per_node);
    gboolean could_split =
        request->cpu_unit.integer != KS_UNIT_CORE && ks_names_have(backends, KS_HOST_BACKEND);
    ks_say("warning: %s; launch one rank a device with `%s`%s", waste->str, line,
           idle == 0     ? ""
           : could_split ? ", or add --cpu-unit core or --share"
                         : ", or add --share");
    return ks_intern(words->str);
}

void ks_advise_on_collectives(const KsFleet *fleet, const GPtrArray *backends)
{
    KS_FOR_EACH_STRUCT (const KsHostInventory, inventory, fleet->inventories) {
        if (!inventory->hidden || !ks_names_have(backends, inventory->backend))
            continue;
        ks_warn(
            "the ranks on %s cannot see one another's %s devices, as under --gpus-per-task=1, so "
            "collectives may fail or fall back from NVLink; launch with `%s "
            "--gpus-per-node=%d --ntasks-per-node=%d --gpu-bind=none`",
            inventory->host, inventory->backend, SRUN, inventory->found, inventory->found);
        return;
    }
}

gboolean ks_advise_on_quota(const KsFleet *fleet, GError **error)
{
    const KsHostInventory *least = NULL;
    KS_FOR_EACH_STRUCT (const KsHostInventory, inventory, fleet->inventories)
        if (inventory->quota_cpus > 0 && (!least || inventory->quota_cpus < least->quota_cpus))
            least = inventory;
    if (least && least->quota_cpus < 1)
        return ks_refuse(error,
                         "the CPU quota on %s is %g of a CPU, so every case would be throttled; "
                         "raise the container's CPU limit to 1 or more",
                         least->host, least->quota_cpus);
    if (least)
        ks_warn("the CPU quota on %s is %g, so its devices get that many whole cores in all; "
                "raise the container's CPU limit to use more",
                least->host, least->quota_cpus);
    return TRUE;
}
