#include "check/sample_indices.h"

#define MIN_INDICES 16
#define MAX_INDICES 2048
#define MIN_RANDOM_INDICES 6

typedef struct {
    GArray *indices;
    const ks_operand *output;
    uint64_t seed;
    int64_t draws;
} Chooser;

static int64_t draw(Chooser *chooser, int64_t below)
{
    double fraction = (ks_uniform(chooser->seed, chooser->draws++, true) + 1) / 2;
    return MIN((int64_t)(fraction * below), below - 1);
}

/* Each axis in the mask `fixed` is at its end if it is in `at_end` too, else at its start. */
static void add_index(Chooser *chooser, unsigned fixed, unsigned at_end)
{
    int64_t at = 0;
    for (int axis = 0; axis < chooser->output->axes; axis++) {
        int64_t extent = chooser->output->dims[axis];
        int64_t end = at_end >> axis & 1 ? extent - 1 : 0;
        at += chooser->output->strides[axis] * (fixed >> axis & 1 ? end : draw(chooser, extent));
    }
    g_array_append_val(chooser->indices, at);
}

static int compare_indices(const void *a, const void *b)
{
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

static void sort_distinct(GArray *indices)
{
    g_array_sort(indices, compare_indices);
    int64_t *at = (int64_t *)indices->data;
    guint kept = 0;
    for (guint i = 0; i < indices->len; i++)
        if (kept == 0 || at[i] != at[kept - 1])
            at[kept++] = at[i];
    g_array_set_size(indices, kept);
}

GArray *ks_sample_indices(const ks_operand *output, double budget, uint64_t seed)
{
    int64_t count = output->count;
    double affordable = budget / fmax(output->reference_cost, 1);
    int64_t wanted = (int64_t)CLAMP(affordable, MIN_INDICES, MAX_INDICES);
    Chooser chooser = {g_array_new(FALSE, FALSE, sizeof(int64_t)), output, seed};
    if (count <= wanted) {
        for (int64_t at = 0; at < count; at++)
            g_array_append_val(chooser.indices, at);
        return chooser.indices;
    }

    for (unsigned corner = 0; corner < 1U << output->axes; corner++)
        add_index(&chooser, ~0U, corner);
    for (int axis = 0; axis < output->axes; axis++) {
        add_index(&chooser, 1U << axis, 0);
        add_index(&chooser, 1U << axis, ~0U);
    }
    sort_distinct(chooser.indices);
    for (int64_t left = MAX(wanted - chooser.indices->len, MIN_RANDOM_INDICES); left > 0; left--)
        add_index(&chooser, 0, 0);
    sort_distinct(chooser.indices);
    return chooser.indices;
}
