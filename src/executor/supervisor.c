#include "executor/supervisor.h"

#include <sys/wait.h>

#include "executor/deadline.h"
#include "executor/process.h"
#include "executor/signals.h"
#include "model/codec.h"
#include "model/fault.h"
#include "registry/interpreter.h"

#define START_TIMEOUT_S 60.0 /* for opening the device, on top of the case's own timeout */
#define EXIT_GRACE_S 2.0
#define MAX_SPARES 3

/* What a child is fixed to. On a CPU that includes the module: an idle thread pool spins for a
 * while, or for ever, and would slow the next library's. So it does in Python, whose packages
 * bring vendor libraries of their own, and whose files share global state. */
typedef struct {
    const KsSeat *seat;
    const char *env;
    int threads;
    const KsModule *module;
    gboolean in_python;
} Fit;

/* A paused child. An interpreter takes seconds to start, and the variants of a problem take turns.
 */
typedef struct {
    KsProcess *process;
    Fit fit;
} Spare;

struct KsSupervisor {
    const KsRegistry *registry;
    KsProcess *process;
    Fit fit;
    GQueue spares;     /* on the same seat, the oldest first */
    gboolean used;     /* the child has measured before */
    KsResult *pending; /* the case in flight */
    gboolean retried;
    enum { UNDER_WAY, READY, RELEASED } stage;
    double start_s;
    KsDeadline deadline;
    GPtrArray *readings; /* GVariant */
};

KsSupervisor *ks_supervisor_new(const KsRegistry *registry)
{
    KsSupervisor *supervisor = g_new0(KsSupervisor, 1);
    supervisor->registry = registry;
    supervisor->readings = g_ptr_array_new_with_free_func((GDestroyNotify)g_variant_unref);
    return supervisor;
}

void ks_supervisor_free(KsSupervisor *supervisor)
{
    ks_supervisor_dismiss(supervisor);
    g_ptr_array_unref(supervisor->readings);
    g_free(supervisor);
}

static int end_child(KsSupervisor *supervisor, double grace_s)
{
    return supervisor->process ? ks_process_end(g_steal_pointer(&supervisor->process), grace_s) : 0;
}

static void end_spares(KsSupervisor *supervisor, guint kept)
{
    while (supervisor->spares.length > kept) {
        g_autofree Spare *spare = g_queue_pop_head(&supervisor->spares);
        ks_process_end(spare->process, 0);
    }
}

void ks_supervisor_dismiss(KsSupervisor *supervisor)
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
    const Fit *fit = &supervisor->fit;
    const KsSeat *seat = fit->seat;
    supervisor->process = ks_process_spawn(supervisor->registry, fit->env, fit->in_python, error);
    if (!supervisor->process)
        return FALSE;
    guint cpu_count =
        ks_seat_is_cpu(seat) ? MIN((guint)fit->threads, seat->cpus->len) : seat->cpus->len;
    GVariant *cpus =
        g_variant_new_fixed_array(G_VARIANT_TYPE_INT32, seat->cpus->data, cpu_count, sizeof(int));
    ks_channel_send(&supervisor->process->channel, KS_NOTE_SETUP,
                    g_variant_new("(*ss@aiix)", ks_process_plugins(supervisor->registry),
                                  seat->device.backend, seat->device.uuid, cpus, fit->threads,
                                  seat->host_memory_bytes));
    supervisor->used = FALSE;
    supervisor->deadline.left_s += START_TIMEOUT_S;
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
    if (supervisor->process || start_child(supervisor, &error))
        ks_channel_send(&supervisor->process->channel, KS_NOTE_CASE,
                        ks_result_encode(supervisor->pending));
    else
        ks_result_set_status(supervisor->pending,
                             error->code == KS_FAULT_INPUT ? KS_UNAVAILABLE : KS_ERROR,
                             error->message);
}

static Fit fit_of(const KsRegistry *registry, const KsSeat *seat, const KsCase *spec)
{
    const KsModule *module =
        ks_registry_impl(registry, spec->op, spec->backend, spec->impl)->module;
    gboolean in_python = ks_module_is_python(module) ||
                         ks_module_is_python(ks_registry_backend(registry, spec->backend)->module);
    return (Fit){seat, spec->env, ks_seat_threads(seat, spec),
                 ks_seat_is_cpu(seat) || in_python ? module : NULL, in_python};
}

static gboolean is_same_fit(const Fit *a, const Fit *b)
{
    return a->seat == b->seat && g_strcmp0(a->env, b->env) == 0 && a->threads == b->threads &&
           a->module == b->module && a->in_python == b->in_python;
}

static KsProcess *take_spare(KsSupervisor *supervisor, const Fit *fit)
{
    for (GList *link = supervisor->spares.head; link; link = link->next) {
        if (!is_same_fit(&((const Spare *)link->data)->fit, fit))
            continue;
        g_autofree Spare *spare = link->data;
        g_queue_delete_link(&supervisor->spares, link);
        return spare->process;
    }
    return NULL;
}

/* The child that is there is kept as a spare if it or the next is an interpreter on its seat. */
static void refit(KsSupervisor *supervisor, Fit fit)
{
    const Fit *old = &supervisor->fit;
    if (is_same_fit(&fit, old))
        return;
    KsProcess *next = take_spare(supervisor, &fit);
    if (supervisor->process && fit.seat == old->seat && (old->in_python || fit.in_python)) {
        Spare spare = {g_steal_pointer(&supervisor->process), *old};
        ks_process_pause(spare.process, TRUE);
        g_queue_push_tail(&supervisor->spares, g_memdup2(&spare, sizeof spare));
    }
    end_spares(supervisor, fit.seat == old->seat ? MAX_SPARES : 0);
    end_child(supervisor, EXIT_GRACE_S);
    if (next)
        ks_process_pause(next, FALSE);
    supervisor->process = next;
    supervisor->fit = fit;
    supervisor->used = next != NULL;
}

void ks_supervisor_start(KsSupervisor *supervisor, const KsSeat *seat, const KsCase *spec)
{
    refit(supervisor, fit_of(supervisor->registry, seat, spec));
    supervisor->pending = ks_seat_result(seat, spec);
    supervisor->retried = FALSE;
    supervisor->start_s = ks_now_s();
    g_debug("measuring %s %s %s with %s on %s", spec->op, spec->dtype, spec->problem, spec->impl,
            seat->device.uuid);
    send_case(supervisor);
}

static KsResult *finish(KsSupervisor *supervisor)
{
    KsResult *result = g_steal_pointer(&supervisor->pending);
    ks_status status = ks_result_status(result);
    /* The child's memory may have leaked, or its device's context be spoilt. */
    if (status == KS_OOM || ks_status_is_failure(status))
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
    gboolean may_be_barred = !supervisor->used && !ks_seat_is_cpu(supervisor->fit.seat) &&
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

static KsResult *on_note(KsSupervisor *supervisor, KsNoteKind kind, GVariant *body)
{
    if (kind == KS_NOTE_READING)
        g_ptr_array_add(supervisor->readings,
                        g_variant_ref_sink(
                            g_variant_new("(s@a{sv})", supervisor->fit.seat->device.uuid, body)));
    if (kind == KS_NOTE_READING || !supervisor->pending)
        return NULL;
    switch (kind) {
    case KS_NOTE_PROGRESS:
        renew_deadline(supervisor);
        return NULL;
    case KS_NOTE_READY:
        supervisor->stage = READY;
        return NULL;
    case KS_NOTE_DISTURBED:
        return retry_or_give_up(supervisor, KS_SUSPENDED);
    case KS_NOTE_RESULT:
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
    KsNoteKind kind;
    g_autoptr(GVariant) body = ks_channel_receive(
        channel, timed ? CLAMP(supervisor->deadline.left_s, 0, wait_s) : wait_s, &kind);
    if (body)
        return on_note(supervisor, kind, body);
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
    ks_channel_send(&supervisor->process->channel, KS_NOTE_START, NULL);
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
