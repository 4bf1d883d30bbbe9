#include "executor/probe.h"

#include "executor/process.h"
#include "model/clock.h"
#include "model/codec.h"

#define PROBE_TIMEOUT_S 60.0

static const char *read_reply(GVariant *reply, GPtrArray *devices)
{
    if (g_variant_is_of_type(reply, G_VARIANT_TYPE_STRING))
        return ks_intern(g_variant_get_string(reply, NULL));
    g_autofree char *why = NULL;
    g_autoptr(GVariantIter) found = NULL;
    g_variant_get(reply, KS_PROBE_REPLY, &why, &found);
    gboolean has_none = g_variant_iter_n_children(found) == 0;
    for (GVariant *fields; g_variant_iter_loop(found, "@a{sv}", &fields);) {
        KsDevice *device = ks_device_new();
        ks_record_decode(&ks_device_schema, device, fields);
        g_ptr_array_add(devices, device);
    }
    return has_none && !*why ? "no device was found" : ks_intern(why);
}

const char *ks_probe(const KsRegistry *registry, const KsBackendEntry *backend, GPtrArray *devices)
{
    if (g_str_equal(backend->name, KS_HOST_BACKEND))
        return "";
    if (backend->missing)
        return backend->missing;
    g_autoptr(GError) error = NULL;
    KsProcess *process = ks_process_spawn(registry, "", &error);
    if (!process)
        return ks_intern(error->message);
    KsChannel *channel = &process->channel;
    ks_channel_send(channel, g_variant_new("(@ass)", ks_process_plugins(registry), backend->name));
    g_autoptr(GVariant) reply = NULL;
    double deadline_s = ks_now_s() + PROBE_TIMEOUT_S;
    while (!reply && !channel->closed && ks_now_s() < deadline_s)
        reply = ks_channel_receive(channel, 1);
    gboolean died = channel->closed;
    int status = ks_process_end(process, died ? 1 : 0);
    if (reply)
        return read_reply(reply, devices);
    if (died)
        return ks_intern_printf("the search for devices %s", ks_process_describe_end(status));
    return ks_intern_printf("the driver did not answer within %g s", PROBE_TIMEOUT_S);
}
