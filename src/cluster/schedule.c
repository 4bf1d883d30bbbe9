#include "cluster/schedule.h"

#include "cluster/queue.h"

/* How many queues have yet to finish a case, and yet to get ready for it. */
typedef struct {
    int unfinished, unready;
} Barrier;

typedef struct {
    const char *backend, *neighbours;
    GPtrArray *cases;   /* sorted */
    GHashTable *queues; /* by place */
    int64_t left;
    GHashTable *busy_hosts; /* if neighbours=idle */
    Barrier *barriers;      /* if neighbours=same; by case, and every queue has all the cases */
    guint step;             /* the first of those that is unfinished */
    gboolean awaited;       /* its start is */
} Phase;

typedef struct {
    const KsSeat *seat;
    Phase *phase;
    KsQueue *queue;  /* NULL once the post is vacated */
    KsBundle bundle; /* what is left of it, the case in flight first */
    gboolean ready;
} Post;

typedef struct Rank {
    GArray *posts;
    Post *busy;
    struct Rank *mate; /* the next in a ring of its host's; NULL if it has no seat */
} Rank;

struct KsSchedule {
    KsTerms terms;
    GPtrArray *phases;
    Rank *ranks;
    int64_t rows;
    gboolean held;
    int freed;   /* the rank that has just finished, or -1 */
    int unasked; /* how many ranks may have been given something to do by others' news */
};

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
    for (guint i = 0; i < phases->len; i++) {
        Phase *phase = phases->pdata[i];
        if (g_str_equal(phase->backend, spec->backend) &&
            g_str_equal(phase->neighbours, spec->neighbours))
            return phase;
    }
    Phase *phase = g_new(Phase, 1);
    *phase = (Phase){
        spec->backend, spec->neighbours, g_ptr_array_new(),
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)ks_queue_free)};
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

static gboolean is_pending_anywhere(const KsTerms *terms, const KsCase *spec)
{
    for (guint i = 0; i < terms->seats->len; i++) {
        const KsDevice *device = &((const KsSeat *)terms->seats->pdata[i])->device;
        if (g_str_equal(device->backend, spec->backend) &&
            terms->is_pending(spec, device->uuid, terms->data))
            return TRUE;
    }
    return FALSE;
}

static KsQueue *queue_for(KsSchedule *schedule, Phase *phase, const KsDevice *device)
{
    const KsTerms *terms = &schedule->terms;
    const char *place = terms->replicate || phase->barriers ? device->uuid : device->model;
    KsQueue *queue = g_hash_table_lookup(phase->queues, place);
    if (queue)
        return queue;
    queue = ks_queue_new();
    g_hash_table_insert(phase->queues, (char *)place, queue);
    for (guint i = 0; i < phase->cases->len; i++) {
        gboolean pending = terms->is_pending(phase->cases->pdata[i], place, terms->data);
        schedule->rows += pending;
        if (pending || phase->barriers)
            g_ptr_array_add(queue->cases, phase->cases->pdata[i]);
        if (phase->barriers)
            phase->barriers[i].unready = ++phase->barriers[i].unfinished;
    }
    phase->left += queue->cases->len;
    return queue;
}

static void staff(KsSchedule *schedule, Phase *phase)
{
    g_ptr_array_sort(phase->cases, ks_compare_cases);
    if (ks_case_is_for_all(phase->cases->pdata[0]))
        phase->barriers = g_new0(Barrier, phase->cases->len);
    for (guint i = 0; i < schedule->terms.seats->len; i++) {
        KsSeat *seat = schedule->terms.seats->pdata[i];
        if (!g_str_equal(seat->device.backend, phase->backend))
            continue;
        Post post = {seat, phase, queue_for(schedule, phase, &seat->device)};
        g_ptr_array_add(post.queue->seats, seat);
        g_array_append_val(schedule->ranks[seat->rank].posts, post);
    }
}

static void find_mates(KsSchedule *schedule)
{
    g_autoptr(GHashTable) latest = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < schedule->terms.seats->len; i++) {
        const KsSeat *seat = schedule->terms.seats->pdata[i];
        Rank *rank = &schedule->ranks[seat->rank];
        if (rank->mate)
            continue;
        Rank *other = g_hash_table_lookup(latest, seat->device.host);
        rank->mate = other ? other->mate : rank;
        if (other)
            other->mate = rank;
        g_hash_table_insert(latest, (char *)seat->device.host, rank);
    }
}

static void ask_all(KsSchedule *schedule)
{
    schedule->unasked = schedule->terms.ranks;
}

KsSchedule *ks_schedule_new(KsTerms terms, const GPtrArray *cases)
{
    KsSchedule *schedule = g_new(KsSchedule, 1);
    *schedule = (KsSchedule){terms, g_ptr_array_new_with_free_func(phase_free),
                             g_new0(Rank, terms.ranks), .freed = -1};
    for (int rank = 0; rank < terms.ranks; rank++)
        schedule->ranks[rank].posts = g_array_new(FALSE, FALSE, sizeof(Post));
    for (guint i = 0; i < cases->len; i++) {
        KsCase *spec = cases->pdata[i];
        if (!ks_case_is_for_all(spec) || is_pending_anywhere(&terms, spec))
            g_ptr_array_add(phase_for(schedule->phases, spec)->cases, spec);
    }
    g_ptr_array_sort(schedule->phases, compare_phases);
    for (guint i = 0; i < schedule->phases->len; i++)
        staff(schedule, schedule->phases->pdata[i]);
    find_mates(schedule);
    ask_all(schedule);
    return schedule;
}

void ks_schedule_free(KsSchedule *schedule)
{
    for (int rank = 0; rank < schedule->terms.ranks; rank++)
        g_array_unref(schedule->ranks[rank].posts);
    g_free(schedule->ranks);
    g_ptr_array_unref(schedule->phases);
    g_free(schedule);
}

int64_t ks_schedule_rows(const KsSchedule *schedule)
{
    return schedule->rows;
}

static Phase *current_phase(const KsSchedule *schedule)
{
    for (guint i = 0; i < schedule->phases->len; i++)
        if (((const Phase *)schedule->phases->pdata[i])->left > 0)
            return schedule->phases->pdata[i];
    return NULL;
}

gboolean ks_schedule_is_done(const KsSchedule *schedule)
{
    return current_phase(schedule) == NULL;
}

/* Case `index` of the post's queue is over. TRUE if it owes a row. */
static gboolean settle(KsSchedule *schedule, const Post *post, guint index)
{
    Phase *phase = post->phase;
    if (--phase->left == 0)
        ask_all(schedule);
    if (!phase->barriers)
        return TRUE;
    phase->barriers[index].unfinished--;
    phase->barriers[index].unready--;
    for (; phase->left > 0 && phase->barriers[phase->step].unfinished == 0; phase->step++)
        ask_all(schedule);
    return schedule->terms.is_pending(phase->cases->pdata[index], post->seat->device.uuid,
                                      schedule->terms.data);
}

/* The rank's post, which is no longer busy; or NULL. */
static Post *relieve(Rank *rank)
{
    Post *post = g_steal_pointer(&rank->busy);
    if (!post)
        return NULL;
    if (post->phase->busy_hosts)
        g_hash_table_remove(post->phase->busy_hosts, post->seat->device.host);
    if (post->ready)
        post->phase->barriers[post->bundle.start].unready++;
    post->ready = FALSE;
    return post;
}

static void vacate(KsSchedule *schedule, Post *post)
{
    KsQueue *queue = g_steal_pointer(&post->queue);
    if (!queue)
        return;
    ask_all(schedule);
    ks_queue_return(queue, post->bundle);
    g_ptr_array_remove_fast(queue->seats, (void *)post->seat);
    for (KsBundle rest; queue->seats->len == 0 &&
                        (rest = ks_queue_take(queue, NULL, NULL), rest.start < rest.end);)
        for (guint i = rest.start; i < rest.end; i++)
            if (settle(schedule, post, i))
                schedule->terms.give_up(&(KsAssignment){queue->cases->pdata[i], post->seat},
                                        schedule->terms.data);
}

static gboolean may_begin(KsSchedule *schedule, Post *post)
{
    const Phase *phase = post->phase;
    const KsSeat *seat = post->seat;
    if (ks_standing_is_retired(schedule->terms.standing, &seat->device))
        vacate(schedule, post);
    if (!post->queue || phase != current_phase(schedule) ||
        (phase->busy_hosts && g_hash_table_contains(phase->busy_hosts, seat->device.host)) ||
        (schedule->held && seat->rank == 0 && !phase->barriers &&
         g_str_equal(phase->backend, KS_HOST_BACKEND)))
        return FALSE;
    if (post->bundle.start == post->bundle.end)
        post->bundle = ks_queue_take(post->queue, seat, schedule->terms.standing);
    return post->bundle.start < post->bundle.end &&
           (!phase->barriers || post->bundle.start == phase->step);
}

static gboolean assign(KsSchedule *schedule, Rank *rank, KsAssignment *assignment)
{
    for (guint i = 0; !rank->busy && i < rank->posts->len; i++) {
        Post *post = &g_array_index(rank->posts, Post, i);
        if (!may_begin(schedule, post))
            continue;
        rank->busy = post;
        if (post->phase->busy_hosts)
            g_hash_table_add(post->phase->busy_hosts, (char *)post->seat->device.host);
        *assignment = (KsAssignment){post->queue->cases->pdata[post->bundle.start], post->seat};
        return TRUE;
    }
    return FALSE;
}

/* With neighbours=idle, a rank that has nothing left passes its host on to another. */
static gboolean assign_to_freed(KsSchedule *schedule, Rank *freed, KsAssignment *assignment)
{
    const Phase *phase = current_phase(schedule);
    Rank *rank = freed;
    do {
        if (assign(schedule, rank, assignment))
            return TRUE;
        rank = rank->mate;
    } while (phase && phase->busy_hosts && rank != freed);
    return FALSE;
}

/* Rank 0 is asked last: starting its own executor must not hold up the others. */
gboolean ks_schedule_next(KsSchedule *schedule, KsAssignment *assignment)
{
    int freed = schedule->freed, ranks = schedule->terms.ranks;
    schedule->freed = -1;
    if (freed >= 0 && assign_to_freed(schedule, &schedule->ranks[freed], assignment))
        return TRUE;
    while (schedule->unasked > 0)
        if (assign(schedule, &schedule->ranks[(ranks - --schedule->unasked) % ranks], assignment))
            return TRUE;
    return FALSE;
}

gboolean ks_schedule_finish(KsSchedule *schedule, int rank, KsOutcome outcome)
{
    Post *post = relieve(&schedule->ranks[rank]);
    const KsDevice *device = &post->seat->device;
    guint index = post->bundle.start++;
    schedule->freed = rank;
    if (outcome != KS_UNTRIED &&
        ks_standing_note(schedule->terms.standing, device, post->queue->cases->pdata[index],
                         outcome == KS_PASSED))
        ask_all(schedule);
    gboolean again = outcome == KS_FAILED && !post->bundle.failed_on &&
                     ks_queue_has_other_device(post->queue, device);
    if (again)
        ks_queue_return(post->queue, (KsBundle){index, index + 1, device});
    if (post->queue->returned.length > 0) /* the best device for the first may have changed */
        ask_all(schedule);
    return !again && settle(schedule, post, index);
}

void ks_schedule_lose(KsSchedule *schedule, int rank)
{
    Rank *state = &schedule->ranks[rank];
    relieve(state);
    for (guint i = 0; i < state->posts->len; i++)
        vacate(schedule, &g_array_index(state->posts, Post, i));
}

void ks_schedule_hold(KsSchedule *schedule, gboolean held)
{
    if (schedule->held && !held)
        ask_all(schedule);
    schedule->held = held;
}

void ks_schedule_ready(KsSchedule *schedule, int rank)
{
    Post *post = schedule->ranks[rank].busy;
    if (!post || !post->phase->barriers)
        return;
    post->phase->barriers[post->bundle.start].unready -= !post->ready;
    post->ready = post->phase->awaited = TRUE;
}

gboolean ks_schedule_take_start(KsSchedule *schedule)
{
    Phase *phase = current_phase(schedule);
    if (!phase || !phase->awaited || phase->barriers[phase->step].unready > 0)
        return FALSE;
    phase->awaited = FALSE;
    return TRUE;
}
