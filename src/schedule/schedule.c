#include "schedule/schedule.h"

#include "schedule/queue.h"

/* A rank whose cases are short holds the next, and enough further ones to last AHEAD_S. */
#define SHORT_CASE_S 0.25
#define AHEAD_S 10e-3
#define MAX_HELD 32

/* How many queues have yet to finish a case, and yet to get ready for it. */
typedef struct {
    int unfinished, unready;
} Barrier;

typedef struct {
    const char *backend, *neighbours;
    GPtrArray *cases;   /* sorted */
    GHashTable *queues; /* by device key */
    int64_t left;
    GHashTable *busy_hosts; /* if neighbours=idle */
    Barrier *barriers;      /* if neighbours=same; by case, and every queue has all the cases */
    guint step;             /* the first of those that is unfinished */
    gboolean awaited;       /* its start is */
} Phase;

/* One device's part in a phase. */
typedef struct {
    const KsAssignedDevice *assigned;
    Phase *phase;
    KsQueue *queue;   /* NULL once the slot is closed */
    GQueue taken;     /* KsCaseRange: what is left of each, the case in flight first */
    guint sent, room; /* how many of those cases the rank has, and may have */
    const KsCase *last_finished;
    gboolean ready;
} Slot;

typedef struct Rank {
    GArray *slots;
    Slot *busy;
    struct Rank *next_on_host; /* the next in a ring of its host's; NULL if it has no device */
} Rank;

struct KsSchedule {
    KsScheduleInput input;
    GPtrArray *phases;
    Rank *ranks;
    GArray *unplaceable; /* KsScheduledCase */
    int64_t rows, held;  /* cases that wait on a rank */
    gboolean spares_rank0;
    int freed;   /* the rank that has just finished, or -1 */
    int unasked; /* how many ranks may have been given something to do by others' news */
};

static void slot_clear(void *data)
{
    g_queue_clear_full(&((Slot *)data)->taken, g_free);
}

static void phase_free(void *data)
{
    Phase *phase = data;
    g_ptr_array_unref(phase->cases);
    g_hash_table_unref(phase->queues);
    g_clear_pointer(&phase->busy_hosts, g_hash_table_unref);
    g_free(phase->barriers);
    g_free(phase);
}

static Phase *phase_for(GPtrArray *phases, const KsCase *spec)
{
    KS_FOR_EACH (Phase, phase, phases)
        if (g_str_equal(phase->backend, spec->backend) &&
            g_str_equal(phase->neighbours, spec->neighbours))
            return phase;
    Phase *phase =
        KS_NEW(Phase, spec->backend, spec->neighbours, g_ptr_array_new(),
               g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)ks_queue_free));
    if (g_str_equal(spec->neighbours, "idle"))
        phase->busy_hosts = g_hash_table_new(g_str_hash, g_str_equal);
    g_ptr_array_add(phases, phase);
    return phase;
}

static int compare_phases(const void *a, const void *b)
{
    const Phase *x = *(Phase *const *)a, *y = *(Phase *const *)b;
    int order = g_str_equal(x->backend, KS_HOST_BACKEND) - g_str_equal(y->backend, KS_HOST_BACKEND);
    return order ? order : strcmp(x->neighbours, y->neighbours);
}

static gboolean is_pending_anywhere(const KsScheduleInput *input, const KsCase *spec)
{
    KS_FOR_EACH (const KsAssignedDevice, assigned, input->assigned) {
        const KsDevice *device = &assigned->device;
        if (g_str_equal(device->backend, spec->backend) &&
            input->is_pending(spec, device->uuid, input->data))
            return TRUE;
    }
    return FALSE;
}

static KsQueue *queue_for(KsSchedule *schedule, Phase *phase, const KsDevice *device)
{
    const KsScheduleInput *input = &schedule->input;
    const char *device_key = input->replicate || phase->barriers ? device->uuid : device->model;
    KsQueue *queue = g_hash_table_lookup(phase->queues, device_key);
    if (queue)
        return queue;
    queue = ks_queue_new();
    g_hash_table_insert(phase->queues, (char *)device_key, queue);
    for (guint i = 0; i < phase->cases->len; i++) {
        gboolean pending = input->is_pending(phase->cases->pdata[i], device_key, input->data);
        schedule->rows += pending;
        if (pending || phase->barriers)
            g_ptr_array_add(queue->cases, phase->cases->pdata[i]);
        if (phase->barriers)
            phase->barriers[i].unready = ++phase->barriers[i].unfinished;
    }
    phase->left += queue->cases->len;
    return queue;
}

static void add_slots(KsSchedule *schedule, Phase *phase)
{
    g_ptr_array_sort(phase->cases, ks_compare_cases);
    if (ks_case_is_for_all(phase->cases->pdata[0]))
        phase->barriers = g_new0(Barrier, phase->cases->len);
    KS_FOR_EACH (KsAssignedDevice, assigned, schedule->input.assigned) {
        if (!g_str_equal(assigned->device.backend, phase->backend))
            continue;
        Slot slot = {assigned, phase, queue_for(schedule, phase, &assigned->device)};
        g_ptr_array_add(slot.queue->assigned, assigned);
        g_array_append_val(schedule->ranks[assigned->rank].slots, slot);
    }
}

static void link_hosts(KsSchedule *schedule)
{
    g_autoptr(GHashTable) latest = g_hash_table_new(g_str_hash, g_str_equal);
    KS_FOR_EACH (const KsAssignedDevice, assigned, schedule->input.assigned) {
        Rank *rank = &schedule->ranks[assigned->rank];
        if (rank->next_on_host)
            continue;
        Rank *other = g_hash_table_lookup(latest, assigned->device.host);
        rank->next_on_host = other ? other->next_on_host : rank;
        if (other)
            other->next_on_host = rank;
        g_hash_table_insert(latest, (char *)assigned->device.host, rank);
    }
}

static void ask_all(KsSchedule *schedule)
{
    schedule->unasked = schedule->input.ranks;
}

KsSchedule *ks_schedule_new(KsScheduleInput input, const GPtrArray *cases)
{
    KsSchedule *schedule = KS_NEW(KsSchedule, input, g_ptr_array_new_with_free_func(phase_free),
                                  g_new0(Rank, input.ranks),
                                  g_array_new(FALSE, FALSE, sizeof(KsScheduledCase)), .freed = -1);
    for (int rank = 0; rank < input.ranks; rank++) {
        schedule->ranks[rank].slots = g_array_new(FALSE, FALSE, sizeof(Slot));
        g_array_set_clear_func(schedule->ranks[rank].slots, slot_clear);
    }
    KS_FOR_EACH (KsCase, spec, cases)
        if (!ks_case_is_for_all(spec) || is_pending_anywhere(&input, spec))
            g_ptr_array_add(phase_for(schedule->phases, spec)->cases, spec);
    g_ptr_array_sort(schedule->phases, compare_phases);
    KS_FOR_EACH (Phase, phase, schedule->phases)
        add_slots(schedule, phase);
    link_hosts(schedule);
    ask_all(schedule);
    return schedule;
}

void ks_schedule_free(KsSchedule *schedule)
{
    for (int rank = 0; rank < schedule->input.ranks; rank++)
        g_array_unref(schedule->ranks[rank].slots);
    g_free(schedule->ranks);
    g_array_unref(schedule->unplaceable);
    g_ptr_array_unref(schedule->phases);
    g_free(schedule);
}

int64_t ks_schedule_rows(const KsSchedule *schedule)
{
    return schedule->rows;
}

static Phase *current_phase(const KsSchedule *schedule)
{
    KS_FOR_EACH (Phase, phase, schedule->phases)
        if (phase->left > 0)
            return phase;
    return NULL;
}

gboolean ks_schedule_is_done(const KsSchedule *schedule)
{
    return current_phase(schedule) == NULL;
}

/* Case `index` of the slot's queue is over. TRUE if it owes a row. */
static gboolean count_done(KsSchedule *schedule, const Slot *slot, guint index)
{
    Phase *phase = slot->phase;
    if (--phase->left == 0)
        ask_all(schedule);
    if (!phase->barriers)
        return TRUE;
    phase->barriers[index].unfinished--;
    phase->barriers[index].unready--;
    for (; phase->left > 0 && phase->barriers[phase->step].unfinished == 0; phase->step++)
        ask_all(schedule);
    return schedule->input.is_pending(phase->cases->pdata[index], slot->assigned->device.uuid,
                                      schedule->input.data);
}

static KsCaseRange *in_flight_of(Slot *slot)
{
    return g_queue_peek_head(&slot->taken);
}

/* The rank's case in flight is over. */
static void end_case(KsSchedule *schedule, Rank *rank)
{
    Slot *slot = rank->busy;
    if (slot->phase->busy_hosts)
        g_hash_table_remove(slot->phase->busy_hosts, slot->assigned->device.host);
    if (slot->ready)
        slot->phase->barriers[in_flight_of(slot)->start].unready++;
    slot->ready = FALSE;
    if (--slot->sent > 0)
        schedule->held--;
    else
        rank->busy = NULL;
}

static void close_slot(KsSchedule *schedule, Slot *slot)
{
    KsQueue *queue = g_steal_pointer(&slot->queue);
    if (!queue)
        return;
    ask_all(schedule);
    for (KsCaseRange *range; (range = g_queue_pop_head(&slot->taken)); g_free(range))
        ks_queue_return(queue, *range);
    g_ptr_array_remove_fast(queue->assigned, (void *)slot->assigned);
    for (KsCaseRange rest; queue->assigned->len == 0 &&
                           (rest = ks_queue_take(queue, NULL, NULL), rest.start < rest.end);)
        for (guint i = rest.start; i < rest.end; i++)
            if (count_done(schedule, slot, i))
                g_array_append_vals(schedule->unplaceable,
                                    &(KsScheduledCase){queue->cases->pdata[i], slot->assigned}, 1);
}

static gboolean may_begin(KsSchedule *schedule, Slot *slot)
{
    const Phase *phase = slot->phase;
    const KsAssignedDevice *assigned = slot->assigned;
    gboolean is_retired = ks_health_is_retired(schedule->input.health, &assigned->device);
    if (is_retired && slot->sent == 0)
        close_slot(schedule, slot);
    return slot->queue && !is_retired && phase == current_phase(schedule) &&
           !(phase->busy_hosts &&
             g_hash_table_contains(phase->busy_hosts, assigned->device.host)) &&
           !(schedule->spares_rank0 && assigned->rank == 0 && !phase->barriers &&
             g_str_equal(phase->backend, KS_HOST_BACKEND));
}

/* The index of the slot's next case in its queue, or -1. */
static int64_t next_index(const KsSchedule *schedule, Slot *slot)
{
    guint skipped = slot->sent;
    for (const GList *link = slot->taken.head; link; link = link->next) {
        const KsCaseRange *range = link->data;
        if (range->start + skipped < range->end)
            return range->start + skipped;
        skipped -= range->end - range->start;
    }
    if (slot->sent > 0 && !ks_queue_may_take_ahead(slot->queue, slot->last_finished, slot->sent))
        return -1;
    KsCaseRange range = ks_queue_take(slot->queue, slot->assigned, schedule->input.health);
    if (range.start == range.end)
        return -1;
    g_queue_push_tail(&slot->taken, g_memdup2(&range, sizeof range));
    return range.start;
}

static gboolean assign(KsSchedule *schedule, Rank *rank, KsScheduledCase *next)
{
    KS_FOR_EACH_STRUCT (Slot, slot, rank->slots) {
        gboolean has_room = !rank->busy || (rank->busy == slot && slot->sent < slot->room);
        int64_t index = has_room && may_begin(schedule, slot) ? next_index(schedule, slot) : -1;
        if (index < 0 || (slot->phase->barriers && index != slot->phase->step))
            continue;
        rank->busy = slot;
        schedule->held += slot->sent++ > 0;
        if (slot->phase->busy_hosts)
            g_hash_table_add(slot->phase->busy_hosts, (char *)slot->assigned->device.host);
        *next = (KsScheduledCase){slot->queue->cases->pdata[index], slot->assigned};
        return TRUE;
    }
    return FALSE;
}

/* With neighbours=idle, a rank that has nothing left passes its host on to another. */
static gboolean assign_to_freed(KsSchedule *schedule, Rank *freed, KsScheduledCase *next)
{
    const Phase *phase = current_phase(schedule);
    Rank *rank = freed;
    do {
        if (assign(schedule, rank, next))
            return TRUE;
        rank = rank->next_on_host;
    } while (phase && phase->busy_hosts && rank != freed);
    return FALSE;
}

/* Rank 0 is asked last: starting its own executor must not hold up the others. */
gboolean ks_schedule_next(KsSchedule *schedule, KsScheduledCase *next)
{
    int freed = schedule->freed, ranks = schedule->input.ranks;
    if (freed >= 0 && assign_to_freed(schedule, &schedule->ranks[freed], next))
        return TRUE;
    schedule->freed = -1;
    while (schedule->unasked > 0)
        if (assign(schedule, &schedule->ranks[(ranks - --schedule->unasked) % ranks], next))
            return TRUE;
    return FALSE;
}

gboolean ks_schedule_finish(KsSchedule *schedule, int rank, KsOutcome outcome, double wall_s)
{
    Slot *slot = schedule->ranks[rank].busy;
    const KsDevice *device = &slot->assigned->device;
    end_case(schedule, &schedule->ranks[rank]);
    gboolean was_second_try = in_flight_of(slot)->failed_on != NULL;
    guint index = in_flight_of(slot)->start++;
    if (index + 1 == in_flight_of(slot)->end)
        g_free(g_queue_pop_head(&slot->taken));
    slot->last_finished = slot->queue->cases->pdata[index];
    gboolean may_hold = rank != 0 && outcome == KS_PASSED && wall_s < SHORT_CASE_S &&
                        !slot->phase->barriers && !slot->phase->busy_hosts;
    slot->room = may_hold ? (guint)fmin(2 + AHEAD_S / wall_s, MAX_HELD) : 1;
    schedule->freed = rank;
    if (outcome != KS_UNTRIED && ks_health_add_outcome(schedule->input.health, device,
                                                       slot->last_finished, outcome == KS_PASSED))
        ask_all(schedule);
    gboolean again =
        outcome == KS_FAILED && !was_second_try && ks_queue_has_other_device(slot->queue, device);
    if (again)
        ks_queue_return(slot->queue, (KsCaseRange){index, index + 1, device});
    if (slot->queue->returned.length > 0) /* the best device for the first may have changed */
        ask_all(schedule);
    return !again && count_done(schedule, slot, index);
}

gboolean ks_schedule_lose(KsSchedule *schedule, int rank, KsScheduledCase *in_flight)
{
    Rank *state = &schedule->ranks[rank];
    Slot *busy = state->busy;
    if (busy)
        *in_flight =
            (KsScheduledCase){busy->queue->cases->pdata[in_flight_of(busy)->start], busy->assigned};
    while (state->busy)
        end_case(schedule, state);
    KS_FOR_EACH_STRUCT (Slot, slot, state->slots)
        close_slot(schedule, slot);
    return busy != NULL;
}

gboolean ks_schedule_is_ahead(const KsSchedule *schedule)
{
    return schedule->held > 0;
}

gboolean ks_schedule_take_unplaceable(KsSchedule *schedule, KsScheduledCase *next)
{
    GArray *rest = schedule->unplaceable;
    if (rest->len == 0)
        return FALSE;
    *next = g_array_index(rest, KsScheduledCase, rest->len - 1);
    g_array_set_size(rest, rest->len - 1);
    return TRUE;
}

void ks_schedule_spare_rank0(KsSchedule *schedule, gboolean spares_rank0)
{
    if (schedule->spares_rank0 && !spares_rank0)
        ask_all(schedule);
    schedule->spares_rank0 = spares_rank0;
}

void ks_schedule_ready(KsSchedule *schedule, int rank)
{
    Slot *slot = schedule->ranks[rank].busy;
    if (!slot || !slot->phase->barriers)
        return;
    slot->phase->barriers[in_flight_of(slot)->start].unready -= !slot->ready;
    slot->ready = slot->phase->awaited = TRUE;
}

gboolean ks_schedule_take_start(KsSchedule *schedule)
{
    Phase *phase = current_phase(schedule);
    if (!phase || !phase->awaited || phase->barriers[phase->step].unready > 0)
        return FALSE;
    phase->awaited = FALSE;
    return TRUE;
}
