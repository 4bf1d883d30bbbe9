#include "run/expect.h"

#include "keys/key.h"
#include "model/fault.h"
#include "view/say.h"

static gboolean read_expectation(const KsRegistry *registry, const char *text, const char **backend,
                                 ks_value *count, GError **error)
{
    static const ks_param param = {"COUNT", .type = KS_INT};
    const char *equals = strchr(text, '='), *lead = ks_intern_printf("--expect %s", text);
    if (!equals)
        return ks_refuse(error, "%s: write it as BACKEND=COUNT, such as cuda=128", lead);
    *backend = ks_intern_printf("%.*s", (int)(equals - text), text);
    if (ks_registry_backend(registry, *backend) || ks_is_any_gpu(*backend))
        return ks_scalar_parse(&param, equals + 1, count, error) ||
               ks_prefix_location(error, (KsLocation){0}, lead);
    g_autoptr(GPtrArray) names = ks_key_names(registry, NULL, "backend");
    return ks_refuse_name(error, (KsLocation){0}, ks_intern_printf("%s: there is no backend", lead),
                          *backend, names);
}

gboolean ks_expectations_check(const KsRequest *request, GError **error)
{
    const char *backend;
    for (char **expect = request->expect; expect && *expect; expect++)
        if (!read_expectation(request->registry, *expect, &backend, &(ks_value){0}, error))
            return FALSE;
    return TRUE;
}

/* Adds "HOST ORDINAL" for each of a collective's `members`, which has ranges such as n1:0-7. */
static void add_members(GHashTable *keys, const char *members)
{
    g_auto(GStrv) ranges = g_strsplit(members, ",", -1);
    for (char **range = ranges, *colon; *range && (colon = strrchr(*range, ':')); range++) {
        char *end;
        long first = strtol(colon + 1, &end, 10), last = *end ? strtol(end + 1, NULL, 10) : first;
        for (*colon = '\0'; first <= last; first++)
            g_hash_table_add(keys, (char *)ks_intern_printf("%s %ld", *range, first));
    }
}

/* Under `spread` a row speaks for the devices of its model, of which some may get no case. A
 * collective speaks for its members. Those of the world may be too many for its row to list. */
static int count_measured(const KsFleet *fleet, const char *backend, const GPtrArray *rows)
{
    g_autoptr(GHashTable) keys = g_hash_table_new(g_str_hash, g_str_equal);
    KS_FOR_EACH (const KsResult, row, rows) {
        if (ks_result_status(row) != KS_OK || !g_str_equal(row->spec.backend, backend))
            continue;
        const char *key = ks_result_device_key(row);
        if (key == row->members)
            add_members(keys, row->members);
        else
            g_hash_table_add(keys, (char *)key);
    }
    g_autoptr(GPtrArray) measured = g_ptr_array_new();
    KS_FOR_EACH (KsAssignedDevice, each, fleet->assigned) {
        const KsDevice *device = &each->device;
        if (g_hash_table_contains(keys, device->uuid) ||
            g_hash_table_contains(keys, device->model) || g_hash_table_contains(keys, "world") ||
            g_hash_table_contains(keys,
                                  ks_intern_printf("%s %d", device->host, (int)device->ordinal)))
            g_ptr_array_add(measured, each);
    }
    return ks_count_devices(measured, backend);
}

static gboolean has_enough(const KsFleet *fleet, const char *backend, int64_t expected,
                           const GPtrArray *rows)
{
    int found = ks_fleet_found(fleet, backend);
    int used =
        rows ? count_measured(fleet, backend, rows) : ks_count_devices(fleet->assigned, backend);
    const char *lead = ks_intern_printf("expected %" G_GINT64_FORMAT " %s devices, and found %d",
                                        expected, backend, found);
    const char *odd = ks_fleet_short_hosts(fleet, backend, ks_fleet_most_on_a_host(fleet, backend));
    if (found < expected)
        ks_warn("%s: %s", lead, *odd ? odd : ks_fleet_short_hosts(fleet, backend, G_MAXINT));
    else if (used < expected)
        ks_warn("%s, but only %d %s", lead, used, rows ? "measured" : "got a rank");
    return MIN(found, used) >= expected;
}

/* What "gpu" means: the backend on which the most accelerators measured, or else were found. */
static const char *gpu_backend(const KsFleet *fleet, const GPtrArray *rows)
{
    g_autoptr(GPtrArray) present = ks_fleet_backends(fleet);
    const char *best = KS_USUAL_GPU;
    KS_FOR_EACH (const char, backend, present) {
        if (g_str_equal(backend, KS_HOST_BACKEND) || g_str_equal(backend, best))
            continue;
        int lead =
            rows ? count_measured(fleet, backend, rows) - count_measured(fleet, best, rows) : 0;
        lead = lead ? lead : ks_fleet_found(fleet, backend) - ks_fleet_found(fleet, best);
        if (lead > 0)
            best = backend;
    }
    return best;
}

gboolean ks_expectations_met(const KsRequest *request, const KsFleet *fleet, const GPtrArray *rows)
{
    gboolean met = TRUE;
    for (char **expect = request->expect; expect && *expect; expect++) {
        const char *backend = "";
        ks_value count = {0};
        read_expectation(request->registry, *expect, &backend, &count, NULL);
        met &= has_enough(fleet, ks_is_any_gpu(backend) ? gpu_backend(fleet, rows) : backend,
                          count.integer, rows);
    }
    return met;
}
