#include "measure/operands.h"

#include "measure/fill.h"

#define MAX_COPIES 256
#define MAX_ROTATED_COPIES 2048
#define MAX_COPIED_BYTES 0x1p30
#define MAX_HOT_COPIED_BYTES 0x1p24   /* a step updates in place what is still in the cache */
#define REPEAT_SEED_STEP (1ULL << 40) /* beyond the seeds that one case uses */

/* In every float type its poison is a tiny number, which does no harm to a kernel that reads past
 * an end and multiplies by zero. */
const ks_operand ks_guard = {KS_OUTPUT, KS_INT8, KS_GUARD_BYTES};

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
    KsActiveCase *active;
    KsMemory memory;
    Plan plans[KS_MAX_OPERANDS];
    int count;
    double distinct_bytes;
    int64_t rotation;
    gboolean fresh_output; /* each call allocates the outputs */
    gboolean moves;        /* some plan is `moved` */
    gboolean poisoning;    /* the outputs that calls allocate */
    GArray *sets;
    void *staging;                      /* see ks_fill() */
    void *host_copies[KS_MAX_OPERANDS]; /* for a checker on the host */
};

static void *take_scratch(ks_task *task, int64_t bytes)
{
    void *buffer = NULL;
    ks_memory_take(&((KsActiveCase *)task)->operands->memory, KS_DEVICE_MEMORY, bytes, &buffer);
    return buffer;
}

static Plan plan_operand(const KsActiveCase *active, const ks_operand *operand)
{
    const KsCase *spec = active->spec;
    gboolean has_bus = !active->device->is_host, is_output = operand->role == KS_OUTPUT;
    gboolean roundtrip = g_str_equal(spec->residency, "roundtrip");
    gboolean uploads = roundtrip || g_str_equal(spec->residency, "upload");
    gboolean moved = has_bus && !operand->on_host &&
                     (is_output ? roundtrip : uploads && operand->role == KS_ACTIVATION);
    gboolean fresh = is_output && g_str_equal(spec->residency, "alloc");
    return (Plan){.operand = operand,
                  .bytes = ks_operand_bytes(operand),
                  .distinct = !fresh && (operand->consumed || g_str_equal(spec->cache, "cold") ||
                                         (is_output && ks_checks_every_call(active))),
                  .has_host = moved || (has_bus && operand->on_host),
                  .moved = moved};
}

/* How many other sets push one out of the cache. Written outputs may not displace what was read, so
 * the inputs alone must do it, as far as memory allows. */
static double sets_that_evict(const KsOperands *operands)
{
    const KsOpenDevice *device = operands->active->device;
    double eviction_bytes = device->backend->eviction_bytes(device->handle), input_bytes = 1;
    for (int i = 0; i < operands->active->problem.input_count; i++)
        input_bytes += operands->plans[i].bytes;
    double most = fmin(floor(MAX_COPIED_BYTES / operands->distinct_bytes), MAX_ROTATED_COPIES - 1);
    return fmax(ceil(eviction_bytes / operands->distinct_bytes),
                fmin(ceil(eviction_bytes / input_bytes), most));
}

/* Refilling or inspecting operands between samples would bring them back into the cache. */
static int64_t plan_rotation(const KsOperands *operands)
{
    const KsActiveCase *active = operands->active;
    const KsOpenDevice *device = active->device;
    gboolean rotates = g_str_equal(active->spec->load, "sustained") &&
                       g_str_equal(active->spec->cache, "cold") && operands->distinct_bytes > 0 &&
                       device->backend->eviction_bytes && !ks_checks_every_call(active);
    for (int i = 0; i < operands->count; i++)
        rotates &= !operands->plans[i].operand->consumed;
    if (!rotates)
        return 0;
    double others = sets_that_evict(operands);
    double sets = others == 1 && operands->distinct_bytes > MAX_COPIED_BYTES ? 1 : others + 1;
    /* A team's members may have other caches, and must agree on the calls of a sample. */
    ks_agree_on(operands->active, KS_OK, &sets, 1);
    return sets <= MAX_ROTATED_COPIES ? (int64_t)sets : 0;
}

void ks_operands_init(KsActiveCase *active)
{
    const ks_work *work = &active->problem.work;
    KsOperands *operands = active->operands = g_new0(KsOperands, 1);
    operands->active = active;
    operands->count = work->operand_count;
    operands->fresh_output = operands->count && g_str_equal(active->spec->residency, "alloc");
    operands->sets = g_array_new(FALSE, TRUE, sizeof(Set));
    for (int i = 0; i < operands->count; i++) {
        work->operands[i]->seed += active->spec->repeat * REPEAT_SEED_STEP;
        Plan plan = operands->plans[i] = plan_operand(active, work->operands[i]);
        operands->distinct_bytes += plan.distinct ? plan.bytes + 1 : 0;
        operands->moves |= plan.moved;
    }
    operands->rotation = plan_rotation(operands);
    ks_memory_init(&operands->memory, active);
    active->task.scratch = take_scratch;
}

void ks_operands_clear(KsActiveCase *active)
{
    ks_memory_clear(&active->operands->memory);
    g_array_unref(active->operands->sets);
    g_clear_pointer(&active->operands, g_free);
}

int64_t ks_operands_call_limit(const KsOperands *operands)
{
    gboolean frees_output = operands->fresh_output || operands->active->problem.op->keeps_outputs;
    if (frees_output && ks_checks_every_call(operands->active))
        return 1; /* the next call would free it */
    if (operands->distinct_bytes == 0 || operands->rotation)
        return INT64_MAX;
    const KsActiveCase *active = operands->active;
    gboolean stays_hot =
        active->problem.op->keeps_outputs && g_str_equal(active->spec->cache, "hot");
    double most_bytes = stays_hot ? MAX_HOT_COPIED_BYTES : MAX_COPIED_BYTES;
    return (int64_t)CLAMP(most_bytes / operands->distinct_bytes, 1, MAX_COPIES);
}

int64_t ks_operands_rotation(const KsOperands *operands)
{
    return operands->rotation;
}

static int64_t sets_for(const KsOperands *operands, int64_t calls)
{
    return operands->distinct_bytes == 0 ? 1
           : operands->rotation          ? MIN(calls, operands->rotation)
                                         : calls;
}

int64_t ks_operands_output_sets(const KsOperands *operands, int64_t calls)
{
    return operands->plans[operands->count - 1].distinct ? sets_for(operands, calls) : 1;
}

static Set *set_at(const KsOperands *operands, int64_t set)
{
    return &g_array_index(operands->sets, Set, set);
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

/* With `margin` bytes on either side. */
static ks_status copy(KsOperands *operands, Set *set, int index, gboolean to_host, int64_t margin)
{
    const Plan *plan = &operands->plans[index];
    char *own = *device_buffer(plan, set, index), *host = *host_buffer(plan, set, index);
    return KS_CALL_BACKEND(operands->active, copy, (to_host ? host : own) - margin,
                           (to_host ? own : host) - margin, plan->bytes + 2 * margin);
}

/* On the device. The next reset takes them to a kernel that is given the host's buffer. */
static ks_status write_guards(KsOperands *operands, Set *set, int index)
{
    const Plan *plan = &operands->plans[index];
    char *start = *device_buffer(plan, set, index);
    char *guards[] = {start - operands->memory.guard_bytes, start + plan->bytes};
    for (int i = 0; operands->memory.guard_bytes && i < 2; i++)
        KS_TRY(KS_CALL_BACKEND(operands->active, poison, &ks_guard, guards[i]));
    return KS_OK;
}

static int64_t margin_given(const KsOperands *operands, int index)
{
    return is_given_on_host(&operands->plans[index]) ? operands->memory.guard_bytes : 0;
}

ks_status ks_operands_fill(KsOperands *operands, int index, void *buffer)
{
    KsActiveCase *active = operands->active;
    KS_TRY(ks_fill(&operands->memory, operands->plans[index].operand, buffer, &operands->staging));
    const ks_op *op = active->problem.op;
    return op->refine ? op->refine(&active->task, index, buffer) : KS_OK;
}

/* Fills an input or poisons an output, on both sides of the bus. */
static ks_status reset(KsOperands *operands, Set *set, int index)
{
    const Plan *plan = &operands->plans[index];
    void *buffer = *device_buffer(plan, set, index);
    KS_TRY(plan->operand->role == KS_OUTPUT
               ? KS_CALL_BACKEND(operands->active, poison, plan->operand, buffer)
               : ks_operands_fill(operands, index, buffer));
    return plan->has_host ? copy(operands, set, index, TRUE, margin_given(operands, index)) : KS_OK;
}

/* Takes all the memory before touching any, so that a case that is too large fails at once. */
static ks_status add_set(KsOperands *operands)
{
    const KsActiveCase *active = operands->active;
    ks_memory host_kind = active->spec->pinned ? KS_PINNED_MEMORY : KS_HOST_MEMORY;
    gboolean is_first = operands->sets->len == 0;
    Set set = is_first ? (Set){0} : *set_at(operands, 0);
    double host_bytes = 0;
    int own[KS_MAX_OPERANDS], own_count = 0;
    for (int i = 0; i < operands->count; i++) {
        const Plan *plan = &operands->plans[i];
        if (is_first || plan->distinct) {
            own[own_count++] = i;
            host_bytes += active->device->is_host || plan->has_host ? plan->bytes : 0;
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
    for (int i = 0; i < own_count; i++) {
        KS_TRY(is_first ? write_guards(operands, &set, own[i]) : KS_OK);
        KS_TRY(reset(operands, &set, own[i]));
    }
    g_array_append_val(operands->sets, set);
    return KS_OK;
}

ks_status ks_operands_reserve(KsOperands *operands, int64_t calls)
{
    while (operands->sets->len < sets_for(operands, calls))
        KS_TRY(add_set(operands));
    return KS_OK;
}

void *const *ks_operands_given(const KsOperands *operands)
{
    return set_at(operands, 0)->given;
}

static unsigned kinds_of(const ks_operand *operand)
{
    if (operand->role == KS_OUTPUT)
        return KS_OUTPUTS;
    return (operand->role == KS_WEIGHT ? KS_WEIGHTS : KS_ACTIVATIONS) |
           (operand->consumed ? KS_CONSUMED : 0);
}

ks_status ks_operands_reset_one(KsOperands *operands, int64_t set, int index)
{
    return reset(operands, set_at(operands, set), index);
}

ks_status ks_operands_reset(KsOperands *operands, int64_t calls, unsigned kinds)
{
    for (int i = 0; i < operands->count; i++) {
        const Plan *plan = &operands->plans[i];
        if (kinds & kinds_of(plan->operand))
            for (int64_t set = plan->distinct ? sets_for(operands, calls) - 1 : 0; set >= 0; set--)
                KS_TRY(reset(operands, set_at(operands, set), i));
    }
    return KS_OK;
}

void ks_operands_poison_new_outputs(KsOperands *operands, gboolean on)
{
    operands->poisoning = on;
}

/* Set 0 holds the one copy that is live. */
static ks_status renew_output(KsOperands *operands, Set *set, int index)
{
    void **live = &set_at(operands, 0)->given[index];
    KS_TRY(ks_memory_retake(&operands->memory, live));
    set->given[index] = *live;
    if (!operands->poisoning)
        return KS_OK;
    KS_TRY(write_guards(operands, set, index));
    return reset(operands, set, index);
}

static ks_status deliver(KsOperands *operands, Set *set)
{
    KsActiveCase *active = operands->active;
    return active->impl->deliver
               ? active->impl->deliver(&active->task, set->given, active->device->stream)
               : KS_OK;
}

static ks_status run_with_transfers(KsOperands *operands, Set *set)
{
    KsActiveCase *active = operands->active;
    int inputs = active->problem.input_count;
    for (int i = inputs; operands->fresh_output && i < operands->count; i++)
        KS_TRY(renew_output(operands, set, i));
    for (int i = 0; i < inputs; i++)
        if (operands->plans[i].moved)
            KS_TRY(copy(operands, set, i, FALSE, 0));
    KS_TRY(active->impl->run(&active->task, set->given, active->device->stream));
    for (int i = inputs; i < operands->count; i++)
        if (operands->plans[i].moved) {
            KS_TRY(deliver(operands, set));
            KS_TRY(copy(operands, set, i, TRUE, 0));
        }
    return KS_OK;
}

ks_status ks_operands_run(KsOperands *operands, int64_t calls, gboolean sync)
{
    KsActiveCase *active = operands->active;
    gboolean bare = !operands->fresh_output && !operands->moves;
    sync = sync && active->device->backend->sync;
    Set *last = set_at(operands, 0), *first = last + sets_for(operands, calls) - 1, *set = first;
    for (int64_t call = 0; call < calls; call++, set = set == last ? first : set - 1) {
        KS_TRY(bare ? active->impl->run(&active->task, set->given, active->device->stream)
                    : run_with_transfers(operands, set));
        if (sync)
            KS_TRY(ks_sync_device(active));
    }
    return KS_OK;
}

ks_status ks_operands_fetch(KsOperands *operands, int64_t set, int index, const void **buffer)
{
    const Plan *plan = &operands->plans[index];
    if (plan->operand->role == KS_OUTPUT)
        KS_TRY(deliver(operands, set_at(operands, set)));
    *buffer = *device_buffer(plan, set_at(operands, set), index);
    if (is_given_on_host(plan) || (plan->moved && plan->operand->role == KS_OUTPUT))
        return copy(operands, set_at(operands, set), index, FALSE, margin_given(operands, index));
    return KS_OK;
}

ks_status ks_operands_fetch_to_host(KsOperands *operands, const void **buffers)
{
    const KsOpenDevice *device = operands->active->device;
    for (int i = 0; i < operands->count; i++) {
        void **own = &operands->host_copies[i];
        int64_t bytes = operands->plans[i].bytes;
        KS_TRY(ks_operands_fetch(operands, 0, i, &buffers[i]));
        if (device->is_host)
            continue;
        KS_TRY(*own ? KS_OK : ks_memory_take(&operands->memory, KS_HOST_MEMORY, bytes, own));
        KS_TRY(KS_CALL_BACKEND(operands->active, copy, *own, buffers[i], bytes));
        buffers[i] = *own;
    }
    return KS_OK;
}

ks_status ks_operands_digest(KsOperands *operands, int64_t set, int index, uint64_t *digest)
{
    const void *buffer = NULL;
    KS_TRY(ks_operands_fetch(operands, set, index, &buffer));
    return KS_CALL_BACKEND(operands->active, digest, buffer, operands->plans[index].bytes, digest);
}
