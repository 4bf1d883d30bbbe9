#include "cluster/schedule.h"

/* The cases from `start` to `end` of a queue, which go to one rank. */
typedef struct {
    guint start, end;
} Bundle;

/* One backend's turn. */
typedef struct {
    const char *backend;
    GPtrArray *cases; /* sorted */
    int64_t left;
    GHashTable *queues; /* by place */
} Phase;

typedef struct {
    Phase *phase;
    const char *place;
    GPtrArray *cases; /* the phase's that are pending here */
    guint next;
    GArray *returned; /* Bundle, from ranks that were lost */
    int ranks;        /* that are not lost */
} Queue;

typedef struct {
    const KsSeat *seat;
    Queue *queue;
    Bundle bundle; /* what is left of it, the case in flight first */
} Post;

typedef struct {
    GArray *posts;
    Post *busy;
} Rank;

struct KsSchedule {
    GPtrArray *phases, *queues;
    Rank *ranks;
    int rank_count;
};

static int compare_cases(const void *a, const void *b)
{
    const KsCase *x = *(KsCase *const *)a, *y = *(KsCase *const *)b;
    if (x->repeat != y->repeat)
        return x->repeat < y->repeat ? -1 : 1;
    if (x->cost_s != y->cost_s)
        return x->cost_s > y->cost_s ? -1 : 1;
    return strcmp(x->problem_id, y->problem_id);
}

static void phase_free(void *data)
{
    Phase *phase = data;
    g_ptr_array_unref(phase->cases);
    g_hash_table_unref(phase->queues);
    g_free(phase);
}

static void queue_free(void *data)
{
    Queue *queue = data;
    g_ptr_array_unref(queue->cases);
    g_array_unref(queue->returned);
    g_free(queue);
}

static Phase *phase_for(KsSchedule *schedule, const char *backend, const GPtrArray *cases)
{
    for (guint i = 0; i < schedule->phases->len; i++)
        if (g_str_equal(((Phase *)schedule->phases->pdata[i])->backend, backend))
            return schedule->phases->pdata[i];
    Phase *phase = g_new(Phase, 1);
    *phase =
        (Phase){backend, g_ptr_array_new(), .queues = g_hash_table_new(g_str_hash, g_str_equal)};
    for (guint i = 0; i < cases->len; i++)
        if (g_str_equal(((const KsCase *)cases->pdata[i])->backend, backend))
            g_ptr_array_add(phase->cases, cases->pdata[i]);
    g_ptr_array_sort(phase->cases, compare_cases);
    g_ptr_array_insert(schedule->phases, g_str_equal(backend, KS_HOST_BACKEND) ? -1 : 0, phase);
    return phase;
}

static Queue *queue_for(KsSchedule *schedule, Phase *phase, const char *place,
                        KsIsPending is_pending, void *data)
{
    Queue *queue = g_hash_table_lookup(phase->queues, place);
    if (queue)
        return queue;
    queue = g_new(Queue, 1);
    *queue = (Queue){phase, place, g_ptr_array_new(),
                     .returned = g_array_new(FALSE, FALSE, sizeof(Bundle))};
    for (guint i = 0; i < phase->cases->len; i++)
        if (is_pending(phase->cases->pdata[i], place, data))
            g_ptr_array_add(queue->cases, phase->cases->pdata[i]);
    phase->left += queue->cases->len;
    g_ptr_array_add(schedule->queues, queue);
    g_hash_table_insert(phase->queues, (char *)place, queue);
    return queue;
}

KsSchedule *ks_schedule_new(const GPtrArray *seats, int ranks, const GPtrArray *cases,
                            gboolean replicate, KsIsPending is_pending, void *data)
{
    KsSchedule *schedule = g_new(KsSchedule, 1);
    *schedule =
        (KsSchedule){g_ptr_array_new_with_free_func(phase_free),
                     g_ptr_array_new_with_free_func(queue_free), g_new0(Rank, ranks), ranks};
    for (int rank = 0; rank < ranks; rank++)
        schedule->ranks[rank].posts = g_array_new(FALSE, FALSE, sizeof(Post));
    for (guint i = 0; i < seats->len; i++) {
        const KsSeat *seat = seats->pdata[i];
        Phase *phase = phase_for(schedule, seat->device.backend, cases);
        const char *place = replicate ? seat->device.uuid : seat->device.model;
        Post post = {seat, queue_for(schedule, phase, place, is_pending, data)};
        post.queue->ranks++;
        g_array_append_val(schedule->ranks[seat->rank].posts, post);
    }
    return schedule;
}

void ks_schedule_free(KsSchedule *schedule)
{
    for (int rank = 0; rank < schedule->rank_count; rank++)
        g_array_unref(schedule->ranks[rank].posts);
    g_free(schedule->ranks);
    g_ptr_array_unref(schedule->queues);
    g_ptr_array_unref(schedule->phases);
    g_free(schedule);
}

int64_t ks_schedule_left(const KsSchedule *schedule)
{
    int64_t left = 0;
    for (guint i = 0; i < schedule->phases->len; i++)
        left += ((const Phase *)schedule->phases->pdata[i])->left;
    return left;
}

static const Phase *current_phase(const KsSchedule *schedule)
{
    for (guint i = 0; i < schedule->phases->len; i++)
        if (((const Phase *)schedule->phases->pdata[i])->left > 0)
            return schedule->phases->pdata[i];
    return NULL;
}

/* Empty when the queue is. */
static Bundle take_bundle(Queue *queue)
{
    if (queue->returned->len > 0) {
        Bundle bundle = g_array_index(queue->returned, Bundle, queue->returned->len - 1);
        g_array_set_size(queue->returned, queue->returned->len - 1);
        return bundle;
    }
    guint start = queue->next;
    while (queue->next < queue->cases->len &&
           compare_cases(&queue->cases->pdata[start], &queue->cases->pdata[queue->next]) == 0)
        queue->next++;
    return (Bundle){start, queue->next};
}

gboolean ks_schedule_next(KsSchedule *schedule, int rank, KsAssignment *assignment)
{
    Rank *state = &schedule->ranks[rank];
    for (guint i = 0; !state->busy && i < state->posts->len; i++) {
        Post *post = &g_array_index(state->posts, Post, i);
        if (post->queue->phase != current_phase(schedule))
            continue;
        if (post->bundle.start == post->bundle.end)
            post->bundle = take_bundle(post->queue);
        if (post->bundle.start == post->bundle.end)
            break;
        state->busy = post;
        *assignment = (KsAssignment){post->queue->cases->pdata[post->bundle.start], post->seat};
        return TRUE;
    }
    return FALSE;
}

gboolean ks_schedule_finish(KsSchedule *schedule, int rank)
{
    Post *post = g_steal_pointer(&schedule->ranks[rank].busy);
    post->bundle.start++;
    return --post->queue->phase->left == 0;
}

static void give_up(Post *post, GArray *orphans)
{
    Queue *queue = post->queue;
    for (Bundle bundle; bundle = take_bundle(queue), bundle.start < bundle.end;) {
        for (guint i = bundle.start; i < bundle.end; i++) {
            KsAssignment orphan = {queue->cases->pdata[i], post->seat};
            g_array_append_val(orphans, orphan);
            queue->phase->left--;
        }
    }
}

GArray *ks_schedule_lose(KsSchedule *schedule, int rank)
{
    Rank *state = &schedule->ranks[rank];
    GArray *orphans = g_array_new(FALSE, FALSE, sizeof(KsAssignment));
    for (guint i = 0; i < state->posts->len; i++) {
        Post *post = &g_array_index(state->posts, Post, i);
        if (post->bundle.start < post->bundle.end)
            g_array_append_val(post->queue->returned, post->bundle);
        if (--post->queue->ranks == 0)
            give_up(post, orphans);
    }
    g_array_set_size(state->posts, 0);
    state->busy = NULL;
    return orphans;
}
