#include "schedule/groups.h"

#include "model/sets.h"

#define MAX_MEMBERS_TEXT 200 /* every row of the file is as wide as the longest */

static GPtrArray *new_nested(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
}

static const KsDevice *device_at(const GPtrArray *group, guint index)
{
    return &((const KsAssignedDevice *)group->pdata[index])->device;
}

static int compare_devices(const void *a, const void *b)
{
    const KsDevice *x = &(*(KsAssignedDevice *const *)a)->device,
                   *y = &(*(KsAssignedDevice *const *)b)->device;
    int order = strcmp(x->host, y->host);
    return order ? order : (int)(x->ordinal - y->ordinal);
}

/* The first device of each node on the device with this number. */
static GPtrArray *ring_of(const GPtrArray *world, int64_t ordinal)
{
    GPtrArray *ring = g_ptr_array_new();
    for (guint i = 0; i < world->len; i++)
        if (device_at(world, i)->ordinal == ordinal &&
            (i == 0 || compare_devices(&world->pdata[i], &world->pdata[i - 1]) != 0))
            g_ptr_array_add(ring, world->pdata[i]);
    return ring;
}

static void add_pair(GPtrArray *round, const GPtrArray *devices, guint one, guint other)
{
    GPtrArray *pair = g_ptr_array_new();
    g_ptr_array_add(pair, devices->pdata[MIN(one, other)]);
    g_ptr_array_add(pair, devices->pdata[MAX(one, other)]);
    g_ptr_array_add(round, pair);
}

/* A round-robin tournament. An odd number of devices stand in a circle, and in round r each meets
 * its mirror image about device r. That one meets the device that is left over, if there is one. */
static void add_tournament(GPtrArray *rounds, const GPtrArray *world)
{
    guint circle = world->len - (world->len % 2 == 0);
    for (guint r = 0; r < circle; r++) {
        GPtrArray *round = new_nested();
        for (guint step = 1; step <= circle / 2; step++)
            add_pair(round, world, (r + step) % circle, (r + circle - step) % circle);
        if (circle < world->len)
            add_pair(round, world, r, circle);
        g_ptr_array_add(rounds, round);
    }
}

/* Link i joins nodes i and i + 1. Even and odd links make a round each; in an odd ring the link
 * that closes it needs a third. */
static void add_ring_rounds(GPtrArray *rounds, const GPtrArray *ring)
{
    guint links = ring->len > 2 ? ring->len : ring->len / 2;
    for (guint colour = 0; colour < 3; colour++) {
        g_autoptr(GPtrArray) round = new_nested();
        for (guint link = 0; link < links; link++) {
            guint next = (link + 1) % ring->len;
            if ((next == 0 && ring->len % 2 ? 2 : link % 2) == colour)
                add_pair(round, ring, link, next);
        }
        if (round->len > 0)
            g_ptr_array_add(rounds, g_steal_pointer(&round));
    }
}

GPtrArray *ks_group_rounds(const GPtrArray *devices, const char *backend, const char *kind)
{
    GPtrArray *rounds = new_nested();
    g_autoptr(GPtrArray) world = g_ptr_array_new();
    int64_t highest = -1;
    KS_FOR_EACH (KsAssignedDevice, assigned, devices) {
        if (g_str_equal(assigned->device.backend, backend)) {
            g_ptr_array_add(world, assigned);
            highest = MAX(highest, assigned->device.ordinal);
        }
    }
    g_ptr_array_sort(world, compare_devices);
    if (world->len == 0)
        return rounds;
    if (g_str_equal(kind, "pairs")) {
        for (int64_t ordinal = 0; ordinal <= highest; ordinal++) {
            g_autoptr(GPtrArray) ring = ring_of(world, ordinal);
            add_ring_rounds(rounds, ring);
        }
    } else if (g_str_equal(kind, "all_pairs")) {
        if (world->len > 1 && world->len <= KS_MAX_ALL_PAIRS)
            add_tournament(rounds, world);
    } else if (g_str_equal(kind, "node")) {
        g_ptr_array_add(rounds, ks_split_by_member(world, offsetof(KsAssignedDevice, device.host)));
    } else {
        g_ptr_array_add(rounds, new_nested());
        g_ptr_array_add(rounds->pdata[0], g_steal_pointer(&world));
    }
    return rounds;
}

const char *ks_group_members(const GPtrArray *group)
{
    g_autoptr(GString) text = g_string_new("");
    for (guint start = 0, end; start < group->len; start = end) {
        const KsDevice *first = device_at(group, start);
        if (text->len > MAX_MEMBERS_TEXT) {
            g_string_append(text, ",...");
            break;
        }
        for (end = start + 1; end < group->len &&
                              g_str_equal(device_at(group, end)->host, first->host) &&
                              device_at(group, end)->ordinal == first->ordinal + (end - start);)
            end++;
        g_string_append_printf(text, "%s%s:%d", start ? "," : "", first->host, (int)first->ordinal);
        if (end - start > 1)
            g_string_append_printf(text, "-%d", (int)device_at(group, end - 1)->ordinal);
    }
    return ks_intern(text->str);
}
