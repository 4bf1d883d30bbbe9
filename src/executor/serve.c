#include "executor/serve.h"
#include "executor/run_case.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "executor/binding.h"
#include "executor/sensors.h"
#include "executor/signals.h"
#include "executor/team.h"
#include "model/clock.h"
#include "model/codec.h"

/* Only the rank decides to stop. But the signal may have cut a kernel's wait short. */
static void on_stop_signal(int number)
{
    raise(SIGCONT);
}

/* A kernel's child that held the channel open would hide the executor's death. */
static void leave_child_alone(void)
{
    close(KS_CHANNEL_FD);
    ks_handle_stop_signals(SIG_DFL);
    ks_handle_signal(SIGCONT, SIG_DFL);
    ks_handle_signal(SIGHUP, SIG_DFL);
}

static void print_debug(const char *domain, GLogLevelFlags level, const char *text, void *rank)
{
    fprintf(stderr, "ksweep: %s, executor %d: %s\n", (const char *)rank, getpid(), text);
}

/* Dies with the rank and takes its own children along, and is the OOM killer's first choice.
 * The rank's death sends SIGCONT, since no other signal is handled while an executor is paused. */
static gboolean detach_from(pid_t parent)
{
    fcntl(KS_CHANNEL_FD, F_SETFD, FD_CLOEXEC);
    g_file_set_contents_full("/proc/self/oom_score_adj", "1000", -1, G_FILE_SET_CONTENTS_NONE, 0,
                             NULL);
    ks_notice_suspensions(parent);
    ks_handle_stop_signals(on_stop_signal);
    ks_handle_signal(SIGHUP, on_stop_signal);
    pthread_atfork(NULL, NULL, leave_child_alone);
    return prctl(PR_SET_PDEATHSIG, SIGCONT) == 0 && getppid() == parent;
}

static GVariant *await(KsChannel *channel, KsChannelKind *kind)
{
    GVariant *body = NULL;
    while (!body && !channel->closed)
        body = ks_channel_receive(channel, 3600, kind);
    return body;
}

static GVariant *encode_device(const char *backend, const ks_device *found)
{
    g_autofree KsDevice *device = ks_record_new(&ks_device_schema);
    device->backend = backend;
    device->model = ks_intern(found->model);
    device->uuid = ks_intern(found->uuid);
    device->pci = ks_intern(found->pci);
    device->link = ks_intern(found->link);
    device->driver = ks_intern(found->driver);
    device->serial = ks_intern(found->serial);
    device->firmware = ks_intern(found->firmware);
    device->ecc = ks_intern(found->ecc);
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
        ks_device found = {.cores = -1,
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
    ks_channel_send(channel, KS_CHANNEL_DEVICES,
                    g_variant_new(KS_PROBE_ANSWER, ks_intern(why.text), &devices));
}

static void await_start(void *channel)
{
    g_debug("waiting for the other devices");
    ks_channel_send(channel, KS_CHANNEL_READY, NULL);
    KsChannelKind kind;
    G_GNUC_UNUSED g_autoptr(GVariant) start = await(channel, &kind);
}

static void report_progress(void *channel)
{
    ks_channel_send(channel, KS_CHANNEL_PROGRESS, NULL);
}

static KsResult *decode_case(GVariant *request, int *member)
{
    g_autoptr(GVariant) fields = NULL;
    g_variant_get(request, KS_CASE, &fields, member);
    return ks_result_decode(fields);
}

static void answer_case(KsChannel *channel, KsOpenDevice *device, KsSensors *sensors,
                        GVariant *request)
{
    int member;
    g_autoptr(KsResult) result = decode_case(request, &member);
    KsExecutorTeam team = ks_executor_team(channel, device, result, member);
    gboolean waits = member < 0 && g_str_equal(result->spec.neighbours, "same");
    device->listener = (KsListener){channel, waits ? await_start : NULL, report_progress};
    if (g_str_equal(result->spec.load, "burst"))
        ks_sensors_pause(sensors);
    ks_was_suspended();
    ks_run_case(device, member < 0 ? NULL : &team.team, result);
    fflush(stdout);
    device->may_restart = member < 0;
    const char *disturbance = ks_was_suspended()      ? KS_SUSPENDED
                              : device->needs_restart ? result->message
                                                      : NULL;
    if (disturbance)
        ks_channel_send(channel, KS_CHANNEL_DISTURBED, g_variant_new_string(disturbance));
    else
        ks_channel_send(channel, KS_CHANNEL_RESULT, ks_result_encode(result));
}

/* PyTorch wants the CUDA runtime that it came with, and the first to be loaded serves everyone. */
static double import_early(const KsRegistry *registry, GVariant *request)
{
    double start_s = ks_now_s();
    g_autoptr(KsResult) result = decode_case(request, NULL);
    const KsCase *spec = &result->spec;
    const KsImplEntry *impl = ks_registry_impl(registry, spec->op, spec->backend, spec->impl);
    if (!impl->missing)
        ks_op_load(registry, spec->op, NULL);
    if (impl->module->is_python)
        ks_impl_load(impl, NULL);
    return ks_now_s() - start_s;
}

static void serve_cases(KsChannel *channel, const KsRegistry *registry, GVariant *setup)
{
    const char *backend, *uuid;
    int threads;
    gint64 host_memory_bytes;
    g_variant_get(setup, "(*&s&saiix)", NULL, &backend, &uuid, NULL, &threads, &host_memory_bytes);
    KsChannelKind kind;
    GVariant *request = await(channel, &kind);
    if (!request)
        return;
    double import_s = import_early(registry, request);
    KsOpenDevice *device = ks_device_open(registry, backend, uuid, threads, host_memory_bytes);
    device->unreported_setup_s += import_s;
    g_debug("%s %s device %s", device->backend ? "opened" : "cannot open", backend, uuid);
    KsSensors *sensors = ks_sensors_start(device, channel);
    ks_channel_send(channel, KS_CHANNEL_PROGRESS, NULL);
    for (; request; request = await(channel, &kind)) {
        answer_case(channel, device, sensors, request);
        g_variant_unref(request);
    }
    ks_sensors_stop(sensors);
    ks_device_close(device);
}

/* Binding comes first: a library sizes and places its threads as it is loaded. */
static gboolean serve(KsChannel *channel, const char *module_dir, gboolean is_setup,
                      GVariant *first, GError **error)
{
    if (is_setup) {
        g_autoptr(GVariant) cpus = g_variant_get_child_value(first, 3);
        gsize count = 0;
        const int *cpu = g_variant_get_fixed_array(cpus, &count, sizeof *cpu);
        if (!ks_bind_to_cpus(cpu, (int)count, error))
            return FALSE;
    }
    g_auto(GStrv) plugins = NULL, descriptions = NULL;
    g_variant_get_child(first, 0, "(^as^aay)", &plugins, &descriptions);
    g_autoptr(KsRegistry) registry =
        ks_registry_new(module_dir, (const char *const *)plugins, error);
    if (!registry ||
        !ks_registry_describe_plugins(registry, (const char *const *)descriptions, error))
        return FALSE;
    (is_setup ? serve_cases : answer_probe)(channel, registry, first);
    return TRUE;
}

int ks_executor_serve(const char *module_dir, int parent_pid, const char *rank_name,
                      KsPythonLoader python)
{
    if (!detach_from(parent_pid))
        return EXIT_FAILURE;
    ks_module_set_python_loader(python);
    KsChannel channel;
    ks_channel_init(&channel, KS_CHANNEL_FD);
    if (rank_name)
        g_log_set_handler(NULL, G_LOG_LEVEL_DEBUG, print_debug, (char *)rank_name);
    KsChannelKind kind;
    g_autoptr(GVariant) first = await(&channel, &kind);
    g_autoptr(GError) error = NULL;
    if (first && !serve(&channel, module_dir, kind == KS_CHANNEL_SETUP, first, &error))
        ks_channel_send(&channel, KS_CHANNEL_BROKEN,
                        g_variant_new_string(ks_intern(error->message)));
    ks_channel_clear(&channel);
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
