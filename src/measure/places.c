#include "measure/places.h"

#define REFERENCE_BUDGET 1e6 /* multiply-adds */
#define MIN_PLACES 16
#define MAX_PLACES 2048
#define MIN_RANDOM_PLACES 6

typedef struct {
    GArray *places;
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
static void add_place(Chooser *chooser, unsigned fixed, unsigned at_end)
{
    int64_t place = 0;
    for (int axis = 0; axis < chooser->output->axes; axis++) {
        int64_t extent = chooser->output->dims[axis];
        int64_t end = at_end >> axis & 1 ? extent - 1 : 0;
        place += chooser->output->strides[axis] * (fixed >> axis & 1 ? end : draw(chooser, extent));
    }
    g_array_append_val(chooser->places, place);
}

static int compare_places(const void *a, const void *b)
{
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

static void sort_distinct(GArray *places)
{
    g_array_sort(places, compare_places);
    int64_t *place = (int64_t *)places->data;
    guint kept = 0;
    for (guint i = 0; i < places->len; i++)
        if (kept == 0 || place[i] != place[kept - 1])
            place[kept++] = place[i];
    g_array_set_size(places, kept);
}

GArray *ks_places_choose(const ks_operand *output, uint64_t seed)
{
    int64_t count = output->count;
    double affordable = REFERENCE_BUDGET / fmax(output->reference_cost, 1);
    int64_t wanted = (int64_t)CLAMP(affordable, MIN_PLACES, MAX_PLACES);
    Chooser chooser = {g_array_new(FALSE, FALSE, sizeof(int64_t)), output, seed};
    if (count <= wanted) {
        for (int64_t place = 0; place < count; place++)
            g_array_append_val(chooser.places, place);
        return chooser.places;
    }

    for (unsigned corner = 0; corner < 1U << output->axes; corner++)
        add_place(&chooser, ~0U, corner);
    for (int axis = 0; axis < output->axes; axis++) {
        add_place(&chooser, 1U << axis, 0);
        add_place(&chooser, 1U << axis, ~0U);
    }
    sort_distinct(chooser.places);
    for (int64_t left = MAX(wanted - chooser.places->len, MIN_RANDOM_PLACES); left > 0; left--)
        add_place(&chooser, 0, 0);
    sort_distinct(chooser.places);
    return chooser.places;
}
