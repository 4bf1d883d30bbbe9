#include "schedule/queue.h"

enum { SAME_DEVICE, FAILING_DEVICE, SOUND_DEVICE };

int ks_compare_cases(const void *a, const void *b)
{
    const KsCase *x = *(KsCase *const *)a, *y = *(KsCase *const *)b;
    if (x->repeat != y->repeat)
        return x->repeat < y->repeat ? -1 : 1;
    if (x->cost_s != y->cost_s)
        return x->cost_s > y->cost_s ? -1 : 1;
    return strcmp(x->problem_id, y->problem_id);
}

KsQueue *ks_queue_new(void)
{
    return KS_NEW(KsQueue, g_ptr_array_new(), g_ptr_array_new());
}

void ks_queue_free(KsQueue *queue)
{
    g_ptr_array_unref(queue->cases);
    g_ptr_array_unref(queue->assigned);
    g_queue_clear_full(&queue->returned, g_free);
    g_free(queue);
}

static int fitness(const KsAssignedDevice *assigned, const KsDevice *failed_on,
                   const KsHealth *health)
{
    if (g_str_equal(assigned->device.uuid, failed_on->uuid))
        return SAME_DEVICE;
    return ks_health_failed_last(health, &assigned->device) ? FAILING_DEVICE : SOUND_DEVICE;
}

static gboolean is_fittest(const KsQueue *queue, const KsAssignedDevice *assigned,
                           const KsDevice *failed_on, const KsHealth *health)
{
    int own = fitness(assigned, failed_on, health);
    for (guint i = 0; own < SOUND_DEVICE && i < queue->assigned->len; i++)
        if (fitness(queue->assigned->pdata[i], failed_on, health) > own)
            return FALSE;
    return TRUE;
}

KsCaseRange ks_queue_take(KsQueue *queue, const KsAssignedDevice *assigned, const KsHealth *health)
{
    const KsCaseRange *first = g_queue_peek_head(&queue->returned);
    if (first &&
        (!assigned || !first->failed_on || is_fittest(queue, assigned, first->failed_on, health))) {
        g_autofree KsCaseRange *range = g_queue_pop_head(&queue->returned);
        return *range;
    }
    guint start = queue->next;
    while (queue->next < queue->cases->len &&
           ks_compare_cases(&queue->cases->pdata[start], &queue->cases->pdata[queue->next]) == 0)
        queue->next++;
    return (KsCaseRange){start, queue->next};
}

gboolean ks_queue_may_take_ahead(const KsQueue *queue, const KsCase *short_case, guint count)
{
    if (queue->returned.length > 0 ||
        queue->cases->len - queue->next <= 2 * count * (queue->assigned->len - 1))
        return FALSE;
    const KsCase *next = queue->cases->pdata[queue->next];
    return next->cost_s <= short_case->cost_s && next->samples <= short_case->samples &&
           g_str_equal(next->op, short_case->op) && g_str_equal(next->load, short_case->load);
}

void ks_queue_return(KsQueue *queue, KsCaseRange range)
{
    if (range.start < range.end)
        g_queue_push_tail(&queue->returned, g_memdup2(&range, sizeof range));
}

gboolean ks_queue_has_other_device(const KsQueue *queue, const KsDevice *device)
{
    KS_FOR_EACH (const KsAssignedDevice, assigned, queue->assigned)
        if (!g_str_equal(assigned->device.uuid, device->uuid))
            return TRUE;
    return FALSE;
}
