#include "executor/probe.h"

#include "executor/deadline.h"
#include "executor/process.h"
#include "model/codec.h"
#include "registry/interpreter.h"

#define PROBE_TIMEOUT_S 60.0

static const char *read_reply(GVariant *reply, GPtrArray *devices)
{
    g_autofree char *why = NULL;
    g_autoptr(GVariantIter) found = NULL;
    g_variant_get(reply, KS_PROBE_ANSWER, &why, &found);
    gboolean has_none = g_variant_iter_n_children(found) == 0;
    for (GVariant *fields; g_variant_iter_loop(found, "@a{sv}", &fields);)
        g_ptr_array_add(devices, ks_record_decode(&ks_device_schema, fields));
    return has_none && !*why ? "no device was found" : ks_intern(why);
}

const char *ks_probe(const KsRegistry *registry, const KsBackendEntry *backend, GPtrArray *devices,
                     gboolean (*go_on)(void *data), void *data)
{
    if (g_str_equal(backend->name, KS_HOST_BACKEND))
        return "";
    if (backend->missing)
        return backend->missing;
    g_autoptr(GError) error = NULL;
    KsProcess *process = ks_process_spawn(registry, "", backend->module->is_python, &error);
    if (!process)
        return ks_intern(error->message);
    KsChannel *channel = &process->channel;
    ks_channel_send(channel, KS_CHANNEL_PROBE,
                    g_variant_new("(*s)", ks_process_plugins(registry), backend->name));
    g_autoptr(GVariant) reply = NULL;
    KsChannelKind kind = KS_CHANNEL_BROKEN;
    KsDeadline deadline = ks_deadline_in(PROBE_TIMEOUT_S);
    while (!reply && !channel->closed && !ks_deadline_passed(&deadline) && (!go_on || go_on(data)))
        reply = ks_channel_receive(channel, 0.1, &kind);
    gboolean died = channel->closed;
    const char *python = process->python;
    int status = ks_process_end(process, died ? 1 : 0);
    if (reply)
        return kind == KS_CHANNEL_DEVICES ? read_reply(reply, devices)
                                          : ks_intern(g_variant_get_string(reply, NULL));
    if (python && ks_interpreter_was_unfit(status))
        return ks_interpreter_fault(python, NULL);
    if (died)
        return ks_intern_printf("the search for devices %s", ks_process_describe_end(status));
    return ks_intern_printf("the driver did not answer within %g s", PROBE_TIMEOUT_S);
}

GHashTable *ks_probe_all(const KsRegistry *registry, KsGpuSearch gpu_search, GPtrArray *devices,
                         gboolean (*go_on)(void *data), void *data)
{
    GHashTable *faults = g_hash_table_new(g_str_hash, g_str_equal);
    for (gboolean on_request = FALSE; on_request <= TRUE; on_request++) {
        gboolean is_sought = !on_request || gpu_search == KS_SEARCH_ALL ||
                             (gpu_search == KS_SEARCH_ANY && devices->len == 0);
        KS_FOR_EACH (const KsBackendEntry, backend, registry->backends) {
            if (ks_module_is_on_request(backend->module) != on_request)
                continue;
            const char *fault =
                is_sought ? ks_probe(registry, backend, devices, go_on, data) : KS_NOT_SOUGHT;
            g_hash_table_insert(faults, (char *)backend->name, (char *)fault);
        }
    }
    return faults;
}
