/* ksweep-executor: the child that meets drivers and vendor libraries on a rank's behalf. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "executor/binding.h"
#include "executor/channel.h"
#include "measure/measure.h"
#include "model/codec.h"

/* Dies with the rank, holds none of its MPI descriptors, and is the OOM killer's first choice. */
static gboolean detach_from(pid_t parent)
{
    g_autoptr(GDir) descriptors = g_dir_open("/proc/self/fd", 0, NULL);
    int highest = KS_CHANNEL_FD;
    for (const char *name; descriptors && (name = g_dir_read_name(descriptors));)
        highest = MAX(highest, atoi(name));
    g_clear_pointer(&descriptors, g_dir_close);
    for (int fd = KS_CHANNEL_FD + 1; fd <= highest; fd++)
        close(fd);
    fcntl(KS_CHANNEL_FD, F_SETFD, FD_CLOEXEC);
    g_file_set_contents_full("/proc/self/oom_score_adj", "1000", -1, G_FILE_SET_CONTENTS_NONE, 0,
                             NULL);
    return prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent;
}

static GVariant *await(KsChannel *channel)
{
    GVariant *message = NULL;
    while (!message && !channel->closed)
        message = ks_channel_receive(channel, 3600);
    return message;
}

static GVariant *encode_device(const char *backend, const ks_device *found)
{
    g_autofree KsDevice *device = ks_device_new();
    device->backend = backend;
    device->model = ks_intern(found->model);
    device->uuid = ks_intern(found->uuid);
    device->pci = ks_intern(found->pci);
    device->link = ks_intern(found->link);
    device->driver = ks_intern(found->driver);
    device->cores = found->cores;
    device->memory_bytes = found->memory_bytes;
    device->clock_mhz = found->clock_mhz;
    device->memory_clock_mhz = found->memory_clock_mhz;
    device->power_limit_w = found->power_limit_w;
    return ks_record_encode(&ks_device_schema, device);
}

/* A sick device is left out, with the reason, and does not hide the others. */
static void find_devices(const KsBackendEntry *entry, GVariantBuilder *devices, ks_message *why)
{
    g_autoptr(GError) error = NULL;
    const ks_backend *backend = ks_backend_load(entry, &error);
    int count = 0;
    if (!backend)
        ks_fail(why, KS_UNAVAILABLE, "%s", error->message);
    else if (backend->count(&count, why) != KS_OK)
        return;
    for (int index = 0; index < count; index++) {
        ks_device found = {sizeof found,
                           .cores = -1,
                           .memory_bytes = -1,
                           .clock_mhz = NAN,
                           .memory_clock_mhz = NAN,
                           .power_limit_w = NAN};
        if (backend->describe(index, &found, why) == KS_OK)
            g_variant_builder_add_value(devices, encode_device(entry->name, &found));
    }
}

static void answer_probe(KsChannel *channel, const KsRegistry *registry, GVariant *probe)
{
    const char *backend;
    g_variant_get_child(probe, 1, "&s", &backend);
    GVariantBuilder devices = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    ks_message why = {""};
    find_devices(ks_registry_backend(registry, backend), &devices, &why);
    ks_channel_send(channel, g_variant_new(KS_PROBE_REPLY, ks_intern(why.text), &devices));
}

static void serve_cases(KsChannel *channel, const KsRegistry *registry, GVariant *setup)
{
    const char *backend, *uuid;
    int threads;
    gint64 host_memory_bytes;
    g_variant_get(setup, "(as&s&saiix)", NULL, &backend, &uuid, NULL, &threads, &host_memory_bytes);
    KsBench *bench = ks_bench_open(registry, backend, uuid, threads, host_memory_bytes);
    ks_channel_send(channel, g_variant_new("()"));
    for (GVariant *request; (request = await(channel)); g_variant_unref(request)) {
        g_autoptr(KsResult) result = ks_result_decode(request);
        ks_measure(bench, NULL, result);
        fflush(stdout);
        ks_channel_send(channel, ks_result_encode(result));
    }
    ks_bench_close(bench);
}

/* Binding comes first: a library sizes and places its threads as it is loaded. */
static gboolean serve(KsChannel *channel, GVariant *first, GError **error)
{
    gboolean is_setup = g_variant_is_of_type(first, G_VARIANT_TYPE(KS_SETUP));
    if (is_setup) {
        g_autoptr(GVariant) cpus = g_variant_get_child_value(first, 3);
        gsize count = 0;
        const int *cpu = g_variant_get_fixed_array(cpus, &count, sizeof *cpu);
        if (!ks_bind_to_cpus(cpu, (int)count, error))
            return FALSE;
    }
    g_auto(GStrv) plugins = NULL;
    g_variant_get_child(first, 0, "^as", &plugins);
    g_autofree char *self = g_file_read_link("/proc/self/exe", error);
    g_autofree char *module_dir = self ? g_path_get_dirname(self) : NULL;
    g_autoptr(KsRegistry) registry =
        self ? ks_registry_new(module_dir, (const char *const *)plugins, error) : NULL;
    if (!registry)
        return FALSE;
    (is_setup ? serve_cases : answer_probe)(channel, registry, first);
    return TRUE;
}

int main(int argc, char **argv)
{
    if (argc != 2 || !detach_from(atoi(argv[1])))
        return EXIT_FAILURE;
    KsChannel channel;
    ks_channel_init(&channel, KS_CHANNEL_FD);
    g_autoptr(GVariant) first = await(&channel);
    g_autoptr(GError) error = NULL;
    if (first && !serve(&channel, first, &error))
        ks_channel_send(&channel, g_variant_new_string(ks_intern(error->message)));
    ks_channel_clear(&channel);
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
