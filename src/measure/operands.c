#include "measure/operands.h"

#include "measure/memory.h"

#define MAX_COPIES 256
#define MAX_COPIED_BYTES 0x1p30

/* How an operand is kept and moved. */
typedef struct {
    const ks_operand *operand;
    int64_t bytes;
    gboolean distinct; /* each call of a sample has its own */
    gboolean has_host; /* it has a host buffer beside the device's */
    gboolean moved;    /* each call copies it across the bus */
} Plan;

/* The buffers of one call. */
typedef struct {
    void *given[KS_MAX_OPERANDS]; /* to the kernel */
    void *other[KS_MAX_OPERANDS]; /* on the other side of the bus, where there is a host buffer */
} Set;

struct KsOperands {
    KsTrial *trial;
    KsMemory memory;
    Plan plans[KS_MAX_OPERANDS];
    int count;
    double distinct_bytes;
    gboolean fresh_output; /* each call allocates it */
    gboolean moves;        /* some plan is `moved` */
    gboolean poisoning;    /* the next sample is the checked one */
    GArray *sets;
};

static void *take_scratch(ks_task *task, int64_t bytes)
{
    void *buffer = NULL;
    ks_memory_take(&((KsTrial *)task)->operands->memory, KS_DEVICE_MEMORY, bytes, &buffer);
    return buffer;
}

static Plan plan_operand(const KsTrial *trial, const ks_operand *operand)
{
    const KsCase *spec = trial->spec;
    gboolean has_bus = !trial->bench->is_host, is_output = operand->role == KS_OUTPUT;
    gboolean roundtrip = g_str_equal(spec->residency, "roundtrip");
    gboolean uploads = roundtrip || g_str_equal(spec->residency, "upload");
    gboolean moved = has_bus && !operand->on_host &&
                     (is_output ? roundtrip : uploads && operand->role == KS_ACTIVATION);
    gboolean fresh = is_output && g_str_equal(spec->residency, "alloc");
    return (Plan){.operand = operand,
                  .bytes = ks_operand_bytes(operand),
                  .distinct = !fresh && (operand->consumed || g_str_equal(spec->cache, "cold")),
                  .has_host = moved || (has_bus && operand->on_host),
                  .moved = moved};
}

void ks_operands_init(KsTrial *trial)
{
    const ks_work *work = &trial->problem.work;
    KsOperands *operands = trial->operands = g_new0(KsOperands, 1);
    operands->trial = trial;
    operands->count = work->operand_count;
    operands->fresh_output = operands->count && g_str_equal(trial->spec->residency, "alloc");
    operands->sets = g_array_new(FALSE, TRUE, sizeof(Set));
    for (int i = 0; i < operands->count; i++) {
        Plan plan = operands->plans[i] = plan_operand(trial, work->operands[i]);
        operands->distinct_bytes += plan.distinct ? plan.bytes + 1 : 0;
        operands->moves |= plan.moved;
    }
    ks_memory_init(&operands->memory, trial);
    trial->task.scratch = take_scratch;
}

void ks_operands_clear(KsTrial *trial)
{
    ks_memory_clear(&trial->operands->memory);
    g_array_unref(trial->operands->sets);
    g_clear_pointer(&trial->operands, g_free);
}

int64_t ks_operands_call_limit(const KsOperands *operands)
{
    if (operands->distinct_bytes == 0)
        return INT64_MAX;
    return (int64_t)CLAMP(MAX_COPIED_BYTES / operands->distinct_bytes, 1, MAX_COPIES);
}

static Set *set_of(const KsOperands *operands, int64_t call)
{
    return &g_array_index(operands->sets, Set, operands->distinct_bytes > 0 ? call : 0);
}

static gboolean is_given_on_host(const Plan *plan)
{
    return plan->has_host && !plan->moved;
}

static void **device_buffer(const Plan *plan, Set *set, int index)
{
    return is_given_on_host(plan) ? &set->other[index] : &set->given[index];
}

static void **host_buffer(const Plan *plan, Set *set, int index)
{
    return is_given_on_host(plan) ? &set->given[index] : &set->other[index];
}

static ks_status copy(KsOperands *operands, Set *set, int index, gboolean to_host)
{
    const KsBench *bench = operands->trial->bench;
    const Plan *plan = &operands->plans[index];
    void *device = *device_buffer(plan, set, index), *host = *host_buffer(plan, set, index);
    return bench->backend->copy(bench->device, to_host ? host : device, to_host ? device : host,
                                plan->bytes, &operands->trial->task.why);
}

/* Fills an input or poisons the output, on both sides of the bus. */
static ks_status reset(KsOperands *operands, Set *set, int index)
{
    const KsBench *bench = operands->trial->bench;
    const Plan *plan = &operands->plans[index];
    KS_TRY((plan->operand->role == KS_OUTPUT ? bench->backend->poison : bench->backend->fill)(
        bench->device, plan->operand, *device_buffer(plan, set, index),
        &operands->trial->task.why));
    return plan->has_host ? copy(operands, set, index, TRUE) : KS_OK;
}

/* Takes all the memory before touching any, so that a case that is too large fails at once. */
static ks_status add_set(KsOperands *operands)
{
    const KsTrial *trial = operands->trial;
    ks_memory host_kind = trial->spec->pinned ? KS_PINNED_MEMORY : KS_HOST_MEMORY;
    gboolean is_first = operands->sets->len == 0;
    Set set = is_first ? (Set){0} : *set_of(operands, 0);
    double host_bytes = 0;
    int own[KS_MAX_OPERANDS], own_count = 0;
    for (int i = 0; i < operands->count; i++) {
        const Plan *plan = &operands->plans[i];
        if (is_first || plan->distinct) {
            own[own_count++] = i;
            host_bytes += trial->bench->is_host || plan->has_host ? plan->bytes : 0;
        }
    }
    KS_TRY(ks_memory_check(&operands->memory, host_bytes));
    for (int i = 0; i < own_count; i++) {
        const Plan *plan = &operands->plans[own[i]];
        KS_TRY(ks_memory_take(&operands->memory, KS_DEVICE_MEMORY, plan->bytes,
                              device_buffer(plan, &set, own[i])));
        if (plan->has_host)
            KS_TRY(ks_memory_take(&operands->memory, host_kind, plan->bytes,
                                  host_buffer(plan, &set, own[i])));
    }
    for (int i = 0; i < own_count; i++)
        KS_TRY(reset(operands, &set, own[i]));
    g_array_append_val(operands->sets, set);
    return KS_OK;
}

ks_status ks_operands_reserve(KsOperands *operands, int64_t calls)
{
    while (operands->sets->len < (operands->distinct_bytes > 0 ? calls : 1))
        KS_TRY(add_set(operands));
    return ks_trial_sync(operands->trial);
}

void *const *ks_operands_first(const KsOperands *operands)
{
    return set_of(operands, 0)->given;
}

ks_status ks_operands_refill(KsOperands *operands, int64_t calls, gboolean all)
{
    for (int i = 0; i < operands->count - 1; i++) {
        const Plan *plan = &operands->plans[i];
        if (all || plan->operand->consumed)
            for (int64_t call = 0; call < (plan->distinct ? calls : 1); call++)
                KS_TRY(reset(operands, set_of(operands, call), i));
    }
    return KS_OK;
}

/* The first set holds the one output that is live. An allocator hands back the block that it has
 * just been given, right answer and all, so the checked sample poisons each new one. */
static ks_status renew_output(KsOperands *operands, Set *set)
{
    int output = operands->count - 1;
    void **live = &set_of(operands, 0)->given[output];
    KS_TRY(ks_memory_retake(&operands->memory, live));
    set->given[output] = *live;
    return operands->poisoning ? reset(operands, set, output) : KS_OK;
}

static ks_status run_with_transfers(KsOperands *operands, Set *set)
{
    KsTrial *trial = operands->trial;
    int output = operands->count - 1;
    if (operands->fresh_output)
        KS_TRY(renew_output(operands, set));
    for (int i = 0; i < output; i++)
        if (operands->plans[i].moved)
            KS_TRY(copy(operands, set, i, FALSE));
    KS_TRY(trial->impl->run(&trial->task, set->given, trial->bench->stream));
    return operands->plans[output].moved ? copy(operands, set, output, TRUE) : KS_OK;
}

ks_status ks_operands_run(KsOperands *operands, int64_t calls, gboolean sync)
{
    KsTrial *trial = operands->trial;
    gboolean bare = !operands->fresh_output && !operands->moves;
    sync = sync && trial->bench->backend->sync;
    for (int64_t call = 0; call < calls; call++) {
        Set *set = set_of(operands, call);
        KS_TRY(bare ? trial->impl->run(&trial->task, set->given, trial->bench->stream)
                    : run_with_transfers(operands, set));
        if (sync)
            KS_TRY(ks_trial_sync(trial));
    }
    return KS_OK;
}

ks_status ks_operands_poison(KsOperands *operands, int64_t calls)
{
    operands->poisoning = TRUE;
    if (operands->fresh_output)
        return KS_OK;
    return reset(operands, set_of(operands, calls - 1), operands->count - 1);
}

ks_status ks_operands_output(KsOperands *operands, int64_t calls, const void **buffer)
{
    int output = operands->count - 1;
    const Plan *plan = &operands->plans[output];
    Set *set = set_of(operands, calls - 1);
    *buffer = *device_buffer(plan, set, output);
    return plan->has_host ? copy(operands, set, output, FALSE) : KS_OK;
}
