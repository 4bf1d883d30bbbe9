#include "run/advice.h"

#include "executor/probe.h"
#include "model/fault.h"
#include "model/scalar.h"
#include "model/suggest.h"
#include "placement/cpu_unit.h"
#include "view/say.h"

#define MAX_HOSTS_NAMED 8
#define SRUN (KS_IS_OPEN_MPI ? "srun --mpi=pmix" : "srun")

GPtrArray *ks_backend_names(const KsRegistry *registry, const KsFleet *present_in)
{
    GPtrArray *names = g_ptr_array_new();
    KS_FOR_EACH (const KsBackendEntry, backend, registry->backends) {
        const char *name = backend->name;
        if (!present_in || ks_fleet_found(present_in, name) > 0)
            g_ptr_array_add(names, (char *)name);
    }
    g_ptr_array_add(names, NULL);
    return names;
}

static int most_on_a_host(const KsFleet *fleet, const char *backend)
{
    int most = 0;
    KS_FOR_EACH_STRUCT (const KsHostInventory, inventory, fleet->inventories)
        if (g_str_equal(inventory->backend, backend))
            most = MAX(most, inventory->found);
    return most;
}

/* "n3 has 0 (no driver), n9 has 7": those with fewer than `full`, or with a fault. */
static char *list_short_hosts(const KsFleet *fleet, const char *backend, int full)
{
    GString *list = g_string_new("");
    int count = 0;
    KS_FOR_EACH_STRUCT (const KsHostInventory, inventory, fleet->inventories) {
        if (!g_str_equal(inventory->backend, backend) ||
            (inventory->found >= full && !*inventory->fault) || ++count > MAX_HOSTS_NAMED)
            continue;
        g_string_append_printf(list, "%s%s has %d", list->len ? ", " : "", inventory->host,
                               inventory->found);
        if (*inventory->fault)
            g_string_append_printf(list, " (%s)", inventory->fault);
    }
    if (count > MAX_HOSTS_NAMED)
        g_string_append_printf(list, ", and %d more", count - MAX_HOSTS_NAMED);
    return g_string_free(list, FALSE);
}

static void warn_of_hosts(const KsFleet *fleet, const char *backend)
{
    int most = most_on_a_host(fleet, backend);
    g_autofree char *hosts = list_short_hosts(fleet, backend, most);
    const char *torch = ks_fleet_fault(fleet, KS_TORCH_BACKEND);
    if (most == 0 && g_str_equal(backend, KS_USUAL_GPU) && !g_str_equal(torch, KS_NOT_SOUGHT) &&
        most_on_a_host(fleet, KS_TORCH_BACKEND) == 0)
        ks_warn("backend %s is unavailable: %s; and for other GPUs: %s", backend,
                ks_fleet_fault(fleet, backend), torch);
    else if (most == 0)
        ks_warn("backend %s is unavailable: %s", backend, ks_fleet_fault(fleet, backend));
    else if (*hosts && !g_str_equal(backend, KS_HOST_BACKEND))
        ks_warn("a host has %d %s devices, but %s", most, backend, hosts);
}

/* The backend's devices that have a rank, and if `device_keys` is given, their UUID, model or
 * backend in it. Adds those ranks to `busy`, if that is given. */
static int count_used(const KsFleet *fleet, const char *backend, GHashTable *device_keys,
                      GHashTable *busy)
{
    g_autoptr(GHashTable) used = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    KS_FOR_EACH (const KsAssignedDevice, assigned, fleet->assigned) {
        const KsDevice *device = &assigned->device;
        if (!g_str_equal(device->backend, backend) ||
            (device_keys && !g_hash_table_contains(device_keys, device->uuid) &&
             !g_hash_table_contains(device_keys, device->model) &&
             !g_hash_table_contains(device_keys, backend)))
            continue;
        g_hash_table_add(used, g_strdup_printf("%s:%d", device->host, (int)device->ordinal));
        if (busy)
            g_hash_table_add(busy, GINT_TO_POINTER(assigned->rank));
    }
    return (int)g_hash_table_size(used);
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

const char *ks_advise(const KsRequest *request, const KsJob *job, const KsFleet *fleet,
                      const char *const *backends)
{
    g_autoptr(GHashTable) busy = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) waste = g_string_new(""), words = g_string_new("");
    int per_node = 0;
    for (const char *const *backend = backends; *backend; backend++) {
        warn_of_hosts(fleet, *backend);
        per_node = MAX(per_node, most_on_a_host(fleet, *backend));
        int unused = ks_fleet_found(fleet, *backend) - count_used(fleet, *backend, NULL, busy);
        if (unused <= 0)
            continue;
        g_string_append_printf(words, "%s%s=%d", words->len ? " " : "", *backend, unused);
        g_string_append_printf(waste, "%s%d of %d %s devices unused", waste->len ? ", " : "",
                               unused, ks_fleet_found(fleet, *backend), *backend);
    }
    int idle = job->ranks - (int)g_hash_table_size(busy);
    if (idle > 0)
        g_string_append_printf(waste, "%s%d of %d ranks idle", waste->len ? ", " : "", idle,
                               job->ranks);
    if (waste->len == 0 || per_node == 0 || job->has_lost)
        return ks_intern(words->str);
    g_autofree char *line = launch_line(job, per_node);
    gboolean could_split =
        request->cpu_unit.integer != KS_UNIT_CORE && g_strv_contains(backends, KS_HOST_BACKEND);
    ks_say("warning: %s; launch one rank a device with `%s`%s", waste->str, line,
           idle == 0     ? ""
           : could_split ? ", or add --cpu-unit core or --share"
                         : ", or add --share");
    return ks_intern(words->str);
}

void ks_advise_on_collectives(const KsFleet *fleet, const char *backend)
{
    KS_FOR_EACH_STRUCT (const KsHostInventory, inventory, fleet->inventories) {
        if (!inventory->hidden || !g_str_equal(inventory->backend, backend))
            continue;
        ks_warn(
            "the ranks on %s cannot see one another's %s devices, as under --gpus-per-task=1, so "
            "collectives may fail or fall back from NVLink; launch with `%s "
            "--gpus-per-node=%d --ntasks-per-node=%d --gpu-bind=none`",
            inventory->host, backend, SRUN, inventory->found, inventory->found);
        return;
    }
}

gboolean ks_advise_on_quota(const KsFleet *fleet, GError **error)
{
    const KsHostInventory *least = NULL;
    for (guint i = 0; i < fleet->inventories->len; i++) {
        const KsHostInventory *inventory = &g_array_index(fleet->inventories, KsHostInventory, i);
        if (inventory->quota_cpus > 0 && (!least || inventory->quota_cpus < least->quota_cpus))
            least = inventory;
    }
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

static gboolean read_expectation(const KsRegistry *registry, char **parts, ks_value *count,
                                 GError **error)
{
    static const ks_param param = {"COUNT", .type = KS_INT};
    if (g_strv_length(parts) != 2)
        return ks_refuse(error, "write it as BACKEND=COUNT, such as cuda=128");
    if (!ks_registry_backend(registry, parts[0]) && !ks_is_any_gpu(parts[0])) {
        g_autoptr(GPtrArray) names = ks_backend_names(registry, NULL);
        g_autofree char *hint = ks_suggest(parts[0], (const char *const *)names->pdata);
        return ks_refuse(error, "there is no backend \"%s\"; %s", parts[0], hint);
    }
    return ks_scalar_parse(&param, parts[1], count, error);
}

gboolean ks_expectations_check(const KsRequest *request, GError **error)
{
    for (char **expect = request->expect; expect && *expect; expect++) {
        g_auto(GStrv) parts = g_strsplit(*expect, "=", 2);
        if (!read_expectation(request->registry, parts, &(ks_value){0}, error)) {
            g_prefix_error(error, "--expect %s: ", *expect);
            return FALSE;
        }
    }
    return TRUE;
}

/* Under `spread` a row speaks for the devices of its model, of which some may get no case. A
 * collective speaks for its backend. */
static GHashTable *device_keys_measured(const GPtrArray *rows)
{
    GHashTable *device_keys = g_hash_table_new(g_str_hash, g_str_equal);
    KS_FOR_EACH (const KsResult, row, rows)
        if (ks_result_status(row) == KS_OK)
            g_hash_table_add(device_keys, (char *)(*row->members ? row->spec.backend
                                                                 : ks_result_device_key(row)));
    return device_keys;
}

static gboolean has_enough(const KsFleet *fleet, const char *backend, int64_t expected,
                           GHashTable *device_keys)
{
    int found = ks_fleet_found(fleet, backend),
        used = count_used(fleet, backend, device_keys, NULL);
    if (found < expected) {
        g_autofree char *odd = list_short_hosts(fleet, backend, most_on_a_host(fleet, backend));
        g_autofree char *all = list_short_hosts(fleet, backend, G_MAXINT);
        ks_warn("expected %" G_GINT64_FORMAT " %s devices, and found %d: %s", expected, backend,
                found, *odd ? odd : all);
    } else if (used < expected) {
        ks_warn("expected %" G_GINT64_FORMAT " %s devices, and found %d, but only %d %s", expected,
                backend, found, used, device_keys ? "measured" : "got a rank");
    }
    return MIN(found, used) >= expected;
}

/* For "gpu", the one with the most accelerators. */
static const char *backend_meant(const KsRegistry *registry, const KsFleet *fleet, const char *name)
{
    if (!ks_is_any_gpu(name))
        return name;
    g_autoptr(GPtrArray) present = ks_backend_names(registry, fleet);
    const char *meant = KS_USUAL_GPU;
    for (char **backend = (char **)present->pdata; *backend; backend++)
        if (!g_str_equal(*backend, KS_HOST_BACKEND) &&
            ks_fleet_found(fleet, *backend) > ks_fleet_found(fleet, meant))
            meant = *backend;
    return meant;
}

gboolean ks_expectations_met(const KsRequest *request, const KsFleet *fleet, const GPtrArray *rows)
{
    g_autoptr(GHashTable) device_keys = rows && request->expect ? device_keys_measured(rows) : NULL;
    gboolean met = TRUE;
    for (char **expect = request->expect; expect && *expect; expect++) {
        g_auto(GStrv) parts = g_strsplit(*expect, "=", 2);
        ks_value count = {0};
        read_expectation(request->registry, parts, &count, NULL);
        met &= has_enough(fleet, backend_meant(request->registry, fleet, parts[0]), count.integer,
                          device_keys);
    }
    return met;
}
