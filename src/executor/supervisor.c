#include "executor/supervisor.h"

#include <sys/wait.h>

#include "executor/process.h"
#include "model/clock.h"
#include "model/codec.h"

#define START_TIMEOUT_S 60.0 /* for opening the device, on top of the case's own timeout */
#define EXIT_GRACE_S 2.0

/* What a child is fixed to. On a CPU that includes the module: an idle thread pool spins for a
 * while, or for ever, and would slow the next library's. */
typedef struct {
    const KsSeat *seat;
    const char *env;
    int threads;
    const KsModule *module;
} Fit;

struct KsSupervisor {
    const KsRegistry *registry;
    KsProcess *process;
    Fit fit;
    KsResult *pending; /* the case in flight */
    gboolean retried;
    double start_s, deadline_s;
};

static gboolean is_cpu(const KsSeat *seat)
{
    return g_str_equal(seat->device.backend, KS_HOST_BACKEND);
}

int ks_seat_threads(const KsSeat *seat, const KsCase *spec)
{
    if (!is_cpu(seat))
        return 1;
    return (int)(spec->threads > 0 ? MIN(spec->threads, seat->device.cores) : seat->device.cores);
}

KsResult *ks_seat_result(const KsSeat *seat, const KsCase *spec)
{
    KsResult *result = ks_result_new(spec);
    if (is_cpu(seat) && spec->threads < 0)
        result->spec.threads = seat->device.cores;
    result->rank = seat->rank;
    result->host = seat->device.host;
    result->model = seat->device.model;
    result->uuid = seat->device.uuid;
    result->shared = seat->shared;
    result->started = ks_unix_time_s();
    return result;
}

KsSupervisor *ks_supervisor_new(const KsRegistry *registry)
{
    KsSupervisor *supervisor = g_new0(KsSupervisor, 1);
    supervisor->registry = registry;
    return supervisor;
}

void ks_supervisor_free(KsSupervisor *supervisor)
{
    ks_supervisor_dismiss(supervisor);
    g_free(supervisor);
}

static int end_child(KsSupervisor *supervisor, double grace_s)
{
    return supervisor->process ? ks_process_end(g_steal_pointer(&supervisor->process), grace_s) : 0;
}

void ks_supervisor_dismiss(KsSupervisor *supervisor)
{
    end_child(supervisor, supervisor->pending ? 0 : EXIT_GRACE_S);
    g_clear_pointer(&supervisor->pending, ks_result_free);
}

gboolean ks_supervisor_is_busy(const KsSupervisor *supervisor)
{
    return supervisor->pending != NULL;
}

static gboolean start_child(KsSupervisor *supervisor, GError **error)
{
    const Fit *fit = &supervisor->fit;
    const KsSeat *seat = fit->seat;
    supervisor->process = ks_process_spawn(supervisor->registry, fit->env, error);
    if (!supervisor->process)
        return FALSE;
    guint cpu_count = is_cpu(seat) ? MIN((guint)fit->threads, seat->cpus->len) : seat->cpus->len;
    GVariant *cpus =
        g_variant_new_fixed_array(G_VARIANT_TYPE_INT32, seat->cpus->data, cpu_count, sizeof(int));
    ks_channel_send(&supervisor->process->channel,
                    g_variant_new("(@asss@aiix)", ks_process_plugins(supervisor->registry),
                                  seat->device.backend, seat->device.uuid, cpus, fit->threads,
                                  seat->host_memory_bytes));
    supervisor->deadline_s += START_TIMEOUT_S;
    return TRUE;
}

/* Where no child can be started, the pending row says why, and the next wait returns it. */
static void send_case(KsSupervisor *supervisor)
{
    g_autoptr(GError) error = NULL;
    supervisor->deadline_s = ks_now_s() + supervisor->pending->spec.timeout_s;
    if (supervisor->process || start_child(supervisor, &error))
        ks_channel_send(&supervisor->process->channel, ks_result_encode(supervisor->pending));
    else
        ks_result_set_status(supervisor->pending, KS_ERROR, error->message);
}

void ks_supervisor_start(KsSupervisor *supervisor, const KsSeat *seat, const KsCase *spec)
{
    const KsImplEntry *impl =
        ks_registry_impl(supervisor->registry, spec->op, spec->backend, spec->impl);
    Fit fit = {seat, spec->env, ks_seat_threads(seat, spec), is_cpu(seat) ? impl->module : NULL};
    const Fit *old = &supervisor->fit;
    if (fit.seat != old->seat || g_strcmp0(fit.env, old->env) != 0 || fit.threads != old->threads ||
        fit.module != old->module)
        end_child(supervisor, EXIT_GRACE_S);
    supervisor->fit = fit;
    supervisor->pending = ks_seat_result(seat, spec);
    supervisor->retried = FALSE;
    supervisor->start_s = ks_now_s();
    send_case(supervisor);
}

/* After any failure the child's memory or its device's context may be spoilt. */
static KsResult *finish(KsSupervisor *supervisor)
{
    KsResult *result = g_steal_pointer(&supervisor->pending);
    if (ks_status_is_failure(ks_result_status(result)))
        end_child(supervisor, 0);
    result->wall_s = ks_now_s() - supervisor->start_s;
    return result;
}

static KsResult *fail(KsSupervisor *supervisor, ks_status status, const char *message)
{
    ks_result_set_status(supervisor->pending, status, message);
    return finish(supervisor);
}

static KsResult *on_message(KsSupervisor *supervisor, GVariant *message)
{
    if (g_variant_is_of_type(message, G_VARIANT_TYPE_UNIT)) {
        supervisor->deadline_s = ks_now_s() + supervisor->pending->spec.timeout_s;
        return NULL;
    }
    if (g_variant_is_of_type(message, G_VARIANT_TYPE_STRING))
        return fail(supervisor, KS_ERROR, g_variant_get_string(message, NULL));
    ks_result_free(supervisor->pending);
    supervisor->pending = ks_result_decode(message);
    return finish(supervisor);
}

/* SIGKILL comes from outside, from a launcher or an operator, and says nothing about the case
 * until it has happened twice. */
static KsResult *on_death(KsSupervisor *supervisor)
{
    int status = end_child(supervisor, EXIT_GRACE_S);
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL && !supervisor->retried) {
        supervisor->retried = TRUE;
        send_case(supervisor);
        return NULL;
    }
    return fail(supervisor, KS_CRASHED,
                ks_intern_printf("the executor %s", ks_process_describe_end(status)));
}

KsResult *ks_supervisor_wait(KsSupervisor *supervisor, double wait_s)
{
    if (!supervisor->pending) {
        ks_sleep_s(wait_s);
        return NULL;
    }
    if (!supervisor->process)
        return finish(supervisor);
    KsChannel *channel = &supervisor->process->channel;
    double left_s = supervisor->deadline_s - ks_now_s();
    g_autoptr(GVariant) message = ks_channel_receive(channel, CLAMP(left_s, 0, wait_s));
    if (message)
        return on_message(supervisor, message);
    if (channel->closed)
        return on_death(supervisor);
    if (left_s > 0)
        return NULL;
    return fail(supervisor, KS_TIMEOUT,
                ks_intern_printf("no result within %g s; raise `timeout` if the case is just slow",
                                 supervisor->pending->spec.timeout_s));
}
