#include "executor/supervisor.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include "executor/deadline.h"
#include "executor/process.h"
#include "executor/signals.h"
#include "model/codec.h"
#include "model/fault.h"
#include "registry/interpreter.h"

#define EXIT_GRACE_S 2.0
#define MAX_SPARES 3

/* What a child is fixed to. On a CPU that includes the module: an idle thread pool spins for a
 * while, or for ever, and would slow the next library's. So it does in Python, whose packages
 * bring vendor libraries of their own, and whose files share global state. */
typedef struct {
    const KsAssignedDevice *assigned;
    const char *env;
    int threads;
    const KsModule *module;
    gboolean in_python;
} ChildSetup;

/* A paused child. An interpreter takes seconds to start, and the variants of a problem take turns.
 */
typedef struct {
    KsProcess *process;
    ChildSetup setup;
} Spare;

struct KsSupervisor {
    const KsRegistry *registry;
    KsProcess *process;
    ChildSetup setup;
    GQueue spares;     /* on the same device, the oldest first */
    gboolean used;     /* the child has measured before */
    KsResult *pending; /* the case in flight */
    int member;        /* its number in a collective, or -1 */
    GVariant *step;
    gboolean retried;
    int fatal_signal;
    enum { UNDER_WAY, READY, RELEASED } stage;
    double start_s;
    KsDeadline deadline;
    GPtrArray *readings; /* GVariant */
};

KsSupervisor *ks_supervisor_new(const KsRegistry *registry)
{
    return KS_NEW(KsSupervisor, registry,
                  .readings = g_ptr_array_new_with_free_func((GDestroyNotify)g_variant_unref));
}

void ks_supervisor_free(KsSupervisor *supervisor)
{
    ks_supervisor_stop(supervisor);
    g_ptr_array_unref(supervisor->readings);
    g_free(supervisor);
}

static void keep_reading(KsSupervisor *supervisor, GVariant *fields)
{
    GVariant *reading = g_variant_new("(s@a{sv})", supervisor->setup.assigned->device.uuid, fields);
    g_ptr_array_add(supervisor->readings, g_variant_ref_sink(reading));
}

/* A child that ends in order sends a last reading. */
static int end_child(KsSupervisor *supervisor, double grace_s)
{
    if (!supervisor->process)
        return 0;
    KsChannel *channel = &supervisor->process->channel;
    KsChannelKind kind;
    shutdown(channel->fd, SHUT_WR);
    for (GVariant *body; (body = ks_channel_receive(channel, grace_s, &kind));
         g_variant_unref(body))
        if (kind == KS_CHANNEL_READING)
            keep_reading(supervisor, body);
    return ks_process_end(g_steal_pointer(&supervisor->process), grace_s);
}

static void end_spares(KsSupervisor *supervisor, guint kept)
{
    while (supervisor->spares.length > kept) {
        g_autofree Spare *spare = g_queue_pop_head(&supervisor->spares);
        ks_process_end(spare->process, 0);
    }
}

void ks_supervisor_stop(KsSupervisor *supervisor)
{
    end_spares(supervisor, 0);
    end_child(supervisor, supervisor->pending ? 0 : EXIT_GRACE_S);
    g_clear_pointer(&supervisor->pending, ks_result_free);
    supervisor->stage = UNDER_WAY;
}

gboolean ks_supervisor_is_busy(const KsSupervisor *supervisor)
{
    return supervisor->pending != NULL;
}

static gboolean start_child(KsSupervisor *supervisor, GError **error)
{
    const ChildSetup *setup = &supervisor->setup;
    const KsAssignedDevice *assigned = setup->assigned;
    supervisor->process =
        ks_process_spawn(supervisor->registry, setup->env, setup->in_python, error);
    if (!supervisor->process)
        return FALSE;
    guint cpu_count = ks_assigned_is_cpu(assigned) ? MIN((guint)setup->threads, assigned->cpus->len)
                                                   : assigned->cpus->len;
    GVariant *cpus = g_variant_new_fixed_array(G_VARIANT_TYPE_INT32, assigned->cpus->data,
                                               cpu_count, sizeof(int));
    ks_channel_send(&supervisor->process->channel, KS_CHANNEL_SETUP,
                    g_variant_new("(*ss@aiix)", ks_process_plugins(supervisor->registry),
                                  assigned->device.backend, assigned->device.uuid, cpus,
                                  setup->threads, assigned->host_memory_bytes));
    supervisor->used = FALSE;
    supervisor->deadline.left_s += KS_START_TIMEOUT_S;
    return TRUE;
}

static void renew_deadline(KsSupervisor *supervisor)
{
    supervisor->deadline = ks_deadline_in(supervisor->pending->spec.timeout_s);
}

/* Where no child can be started, the pending row says why, and the next wait returns it. */
static void send_case(KsSupervisor *supervisor)
{
    g_autoptr(GError) error = NULL;
    renew_deadline(supervisor);
    if (!supervisor->process && !start_child(supervisor, &error)) {
        ks_result_set_status(supervisor->pending,
                             error->code == KS_FAULT_INPUT ? KS_UNAVAILABLE : KS_ERROR,
                             error->message);
        return;
    }
    KsChannel *channel = &supervisor->process->channel;
    GVariant *row = ks_result_encode(supervisor->pending);
    ks_channel_send(channel, KS_CHANNEL_CASE, g_variant_new(KS_CASE, row, supervisor->member));
}

static ChildSetup setup_for(const KsRegistry *registry, const KsAssignedDevice *assigned,
                            const KsCase *spec)
{
    const KsModule *module =
        ks_registry_impl(registry, spec->op, spec->backend, spec->impl)->module;
    gboolean in_python = module->is_python ||
                         ks_registry_backend(registry, spec->backend)->module->is_python ||
                         ks_registry_op(registry, spec->op)->python;
    return (ChildSetup){assigned, spec->env, ks_assigned_threads(assigned, spec),
                        ks_assigned_is_cpu(assigned) || in_python ? module : NULL, in_python};
}

static gboolean is_same_setup(const ChildSetup *a, const ChildSetup *b)
{
    return a->assigned == b->assigned && g_strcmp0(a->env, b->env) == 0 &&
           a->threads == b->threads && a->module == b->module && a->in_python == b->in_python;
}

static KsProcess *take_spare(KsSupervisor *supervisor, const ChildSetup *setup)
{
    for (GList *link = supervisor->spares.head; link; link = link->next) {
        if (!is_same_setup(&((const Spare *)link->data)->setup, setup))
            continue;
        g_autofree Spare *spare = link->data;
        g_queue_delete_link(&supervisor->spares, link);
        return spare->process;
    }
    return NULL;
}

/* The child that is there is kept as a spare if it or the next is an interpreter on its device. */
static void switch_child(KsSupervisor *supervisor, ChildSetup setup)
{
    const ChildSetup *old = &supervisor->setup;
    if (is_same_setup(&setup, old))
        return;
    KsProcess *next = take_spare(supervisor, &setup);
    if (supervisor->process && setup.assigned == old->assigned &&
        (old->in_python || setup.in_python)) {
        Spare spare = {g_steal_pointer(&supervisor->process), *old};
        ks_process_pause(spare.process, TRUE);
        g_queue_push_tail(&supervisor->spares, g_memdup2(&spare, sizeof spare));
    }
    end_spares(supervisor, setup.assigned == old->assigned ? MAX_SPARES : 0);
    end_child(supervisor, EXIT_GRACE_S);
    if (next)
        ks_process_pause(next, FALSE);
    supervisor->process = next;
    supervisor->setup = setup;
    supervisor->used = next != NULL;
}

static void start(KsSupervisor *supervisor, const KsAssignedDevice *assigned, KsResult *row,
                  int member)
{
    const KsCase *spec = &row->spec;
    switch_child(supervisor, setup_for(supervisor->registry, assigned, spec));
    supervisor->pending = row;
    supervisor->member = member;
    supervisor->retried = member >= 0;
    supervisor->fatal_signal = 0;
    supervisor->start_s = ks_now_s();
    g_debug("measuring %s %s %s with %s on %s", spec->op, spec->dtype, spec->problem, spec->impl,
            assigned->device.uuid);
    send_case(supervisor);
}

void ks_supervisor_start(KsSupervisor *supervisor, const KsAssignedDevice *assigned,
                         const KsCase *spec)
{
    start(supervisor, assigned, ks_result_begin(assigned, spec), -1);
}

void ks_supervisor_start_member(KsSupervisor *supervisor, const KsAssignedDevice *assigned,
                                const KsResult *row, int rank)
{
    start(supervisor, assigned, ks_result_copy(row), rank);
}

GVariant *ks_supervisor_take_step(KsSupervisor *supervisor)
{
    return g_steal_pointer(&supervisor->step);
}

void ks_supervisor_answer_step(KsSupervisor *supervisor, const void *data, size_t size)
{
    ks_channel_send(&supervisor->process->channel, KS_CHANNEL_STEP_DONE,
                    g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, data, size, 1));
}

int ks_supervisor_fatal_signal(const KsSupervisor *supervisor)
{
    return supervisor->fatal_signal;
}

static KsResult *finish(KsSupervisor *supervisor)
{
    KsResult *result = g_steal_pointer(&supervisor->pending);
    ks_status status = ks_result_status(result);
    /* The child's memory may have leaked, or its device's context be spoilt. */
    gboolean is_kept = status == KS_WRONG && g_getenv("KSWEEP_KEEP_EXECUTOR"); /* for tests */
    if (status == KS_OOM || (ks_status_is_failure(status) && !is_kept))
        end_child(supervisor, 0);
    supervisor->used = TRUE;
    supervisor->stage = UNDER_WAY;
    result->wall_s = ks_now_s() - supervisor->start_s;
    g_debug("%s after %.3f s", result->status, result->wall_s);
    return result;
}

static KsResult *fail(KsSupervisor *supervisor, ks_status status, const char *message)
{
    ks_result_set_status(supervisor->pending, status, message);
    return finish(supervisor);
}

/* Where the cause may lie outside the case, it gets a new child, once. It is too late for that if
 * the other devices have started with it. */
static gboolean retry(KsSupervisor *supervisor, const char *cause)
{
    if (supervisor->retried || supervisor->stage == RELEASED)
        return FALSE;
    g_debug("trying again, since %s", cause);
    supervisor->retried = TRUE;
    supervisor->stage = UNDER_WAY;
    end_child(supervisor, 0);
    send_case(supervisor);
    return TRUE;
}

static KsResult *retry_or_give_up(KsSupervisor *supervisor, const char *cause)
{
    if (retry(supervisor, cause))
        return NULL;
    KsResult *result = finish(supervisor);
    ks_result_mark_not_run(result, KS_INTERRUPTED, cause);
    return result;
}

static KsResult *on_result(KsSupervisor *supervisor, GVariant *fields)
{
    g_autoptr(KsResult) result = ks_result_decode(fields);
    ks_status status = ks_result_status(result);
    /* A GPU in exclusive mode admits one process. */
    gboolean may_be_barred = !supervisor->used && !ks_assigned_is_cpu(supervisor->setup.assigned) &&
                             (status == KS_ERROR || status == KS_UNAVAILABLE);
    if (supervisor->spares.length > 0 && (status == KS_OOM || may_be_barred)) {
        end_spares(supervisor, 0);
        if (retry(supervisor, "another executor may have been in the way"))
            return NULL;
    }
    if (status == KS_OOM && supervisor->used &&
        retry(supervisor, "an earlier case may have leaked"))
        return NULL;
    ks_result_free(supervisor->pending);
    supervisor->pending = g_steal_pointer(&result);
    return finish(supervisor);
}

static KsResult *on_message(KsSupervisor *supervisor, KsChannelKind kind, GVariant *body)
{
    if (kind == KS_CHANNEL_READING)
        keep_reading(supervisor, body);
    if (kind == KS_CHANNEL_READING || !supervisor->pending)
        return NULL;
    switch (kind) {
    case KS_CHANNEL_PROGRESS:
        renew_deadline(supervisor);
        return NULL;
    case KS_CHANNEL_READY:
        supervisor->stage = READY;
        return NULL;
    case KS_CHANNEL_STEP:
        supervisor->step = g_variant_ref(body);
        return NULL;
    case KS_CHANNEL_DISTURBED:
        return retry_or_give_up(supervisor, g_variant_get_string(body, NULL));
    case KS_CHANNEL_RESULT:
        return on_result(supervisor, body);
    default:
        return fail(supervisor, KS_ERROR, g_variant_get_string(body, NULL));
    }
}

/* SIGKILL comes from outside, from a launcher or an operator, and says nothing about the case
 * until it has happened twice. A child that dies between cases is just replaced. */
static KsResult *on_death(KsSupervisor *supervisor)
{
    const char *python = supervisor->process->python;
    int status = end_child(supervisor, EXIT_GRACE_S);
    const char *end = ks_intern_printf("the executor %s", ks_process_describe_end(status));
    if (!supervisor->pending)
        return NULL;
    if (python && !supervisor->used && ks_interpreter_was_unfit(status))
        return fail(supervisor, KS_UNAVAILABLE, ks_interpreter_fault(python, NULL));
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL && !supervisor->retried)
        return retry_or_give_up(supervisor, end);
    supervisor->fatal_signal = WIFSIGNALED(status) ? WTERMSIG(status) : -1;
    return fail(supervisor, KS_CRASHED, end);
}

KsResult *ks_supervisor_wait(KsSupervisor *supervisor, double wait_s)
{
    if (!supervisor->process) {
        if (supervisor->pending)
            return finish(supervisor);
        ks_sleep_s(wait_s);
        return NULL;
    }
    gboolean timed = supervisor->pending && supervisor->stage != READY;
    KsChannel *channel = &supervisor->process->channel;
    KsChannelKind kind;
    g_autoptr(GVariant) body = ks_channel_receive(
        channel, timed ? CLAMP(supervisor->deadline.left_s, 0, wait_s) : wait_s, &kind);
    if (body)
        return on_message(supervisor, kind, body);
    if (channel->closed)
        return on_death(supervisor);
    if (!timed || !ks_deadline_passed(&supervisor->deadline))
        return NULL;
    return fail(supervisor, KS_TIMEOUT,
                ks_intern_printf("no result within %g s; raise `timeout` if the case is just slow",
                                 supervisor->pending->spec.timeout_s));
}

gboolean ks_supervisor_is_ready(const KsSupervisor *supervisor)
{
    return supervisor->stage == READY;
}

void ks_supervisor_release(KsSupervisor *supervisor)
{
    if (supervisor->stage != READY)
        return;
    supervisor->stage = RELEASED;
    renew_deadline(supervisor);
    ks_channel_send(&supervisor->process->channel, KS_CHANNEL_START, NULL);
}

GVariant *ks_supervisor_take_readings(KsSupervisor *supervisor)
{
    GPtrArray *readings = supervisor->readings;
    if (readings->len == 0)
        return NULL;
    GVariant *all = g_variant_new_array(NULL, (GVariant **)readings->pdata, readings->len);
    g_ptr_array_set_size(readings, 0);
    return all;
}
