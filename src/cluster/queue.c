#include "cluster/queue.h"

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
    return g_memdup2(&(KsQueue){g_ptr_array_new(), g_ptr_array_new()}, sizeof(KsQueue));
}

void ks_queue_free(KsQueue *queue)
{
    g_ptr_array_unref(queue->cases);
    g_ptr_array_unref(queue->seats);
    g_queue_clear_full(&queue->returned, g_free);
    g_free(queue);
}

static int fitness(const KsSeat *seat, const KsDevice *failed_on, const KsStanding *standing)
{
    if (g_str_equal(seat->device.uuid, failed_on->uuid))
        return SAME_DEVICE;
    return ks_standing_failed_last(standing, &seat->device) ? FAILING_DEVICE : SOUND_DEVICE;
}

static gboolean is_fittest(const KsQueue *queue, const KsSeat *seat, const KsDevice *failed_on,
                           const KsStanding *standing)
{
    int own = fitness(seat, failed_on, standing);
    for (guint i = 0; own < SOUND_DEVICE && i < queue->seats->len; i++)
        if (fitness(queue->seats->pdata[i], failed_on, standing) > own)
            return FALSE;
    return TRUE;
}

KsBundle ks_queue_take(KsQueue *queue, const KsSeat *seat, const KsStanding *standing)
{
    const KsBundle *first = g_queue_peek_head(&queue->returned);
    if (first &&
        (!seat || !first->failed_on || is_fittest(queue, seat, first->failed_on, standing))) {
        g_autofree KsBundle *bundle = g_queue_pop_head(&queue->returned);
        return *bundle;
    }
    guint start = queue->next;
    while (queue->next < queue->cases->len &&
           ks_compare_cases(&queue->cases->pdata[start], &queue->cases->pdata[queue->next]) == 0)
        queue->next++;
    return (KsBundle){start, queue->next};
}

void ks_queue_return(KsQueue *queue, KsBundle bundle)
{
    if (bundle.start < bundle.end)
        g_queue_push_tail(&queue->returned, g_memdup2(&bundle, sizeof bundle));
}

gboolean ks_queue_has_other_device(const KsQueue *queue, const KsDevice *device)
{
    for (guint i = 0; i < queue->seats->len; i++)
        if (!g_str_equal(((const KsSeat *)queue->seats->pdata[i])->device.uuid, device->uuid))
            return TRUE;
    return FALSE;
}
