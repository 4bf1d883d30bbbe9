#include "schedule/rounds.h"

#include "schedule/groups.h"

static void group_case_free(void *data)
{
    KsGroupCase *group = data;
    g_ptr_array_unref(group->members);
    ks_result_free(group->row);
    g_free(group);
}

static KsResult *group_row(const KsCase *spec, const GPtrArray *members)
{
    KsResult *row = ks_result_begin(members->pdata[0], spec);
    row->members = ks_group_members(members);
    row->member_count = members->len;
    if (row->spec.threads > 0)
        row->spec.threads = 1; /* the rank's own, whatever each member's device has */
    KS_FOR_EACH (const KsAssignedDevice, member, members)
        row->shared |= member->shared;
    return row;
}

static KsResult *row_without_group(const GPtrArray *devices, const KsCase *spec, const char *kind)
{
    KsResult *row = ks_result_new(spec);
    guint count = 0;
    KS_FOR_EACH (const KsAssignedDevice, assigned, devices)
        count += g_str_equal(assigned->device.backend, spec->backend);
    if (g_str_equal(kind, "all_pairs"))
        ks_result_set_status(
            row, count > KS_MAX_ALL_PAIRS ? KS_TOO_MANY_PAIRS : KS_NO_GROUP,
            "group=all_pairs needs from 2 to " G_STRINGIFY(KS_MAX_ALL_PAIRS) " devices");
    else
        ks_result_set_status(row, KS_NO_GROUP, "group=pairs needs two nodes");
    return row;
}

KsResult *ks_rounds_add(GPtrArray *rounds, const KsScheduleInput *input, const KsCase *spec)
{
    KsValue kind;
    ks_case_lookup(spec, "group", &kind);
    g_autoptr(GPtrArray) all = ks_group_rounds(input->assigned, spec->backend, kind.text);
    KS_FOR_EACH (const GPtrArray, groups, all) {
        GPtrArray *round = NULL;
        KS_FOR_EACH (GPtrArray, members, groups) {
            g_autoptr(KsResult) row = group_row(spec, members);
            if (!input->is_pending(spec, ks_result_device_key(row), input->data))
                continue;
            if (!round || g_str_equal(spec->neighbours, "idle")) {
                round = g_ptr_array_new_with_free_func(group_case_free);
                g_ptr_array_add(rounds, round);
            }
            g_ptr_array_add(round,
                            KS_NEW(KsGroupCase, g_ptr_array_ref(members), g_steal_pointer(&row)));
        }
    }
    return all->len > 0 ? NULL : row_without_group(input->assigned, spec, kind.text);
}

static const KsResult *first_row(const GPtrArray *round)
{
    return ((const KsGroupCase *)round->pdata[0])->row;
}

static int compare_rounds(const void *a, const void *b, void *positions)
{
    const KsResult *x = first_row(*(GPtrArray *const *)a), *y = first_row(*(GPtrArray *const *)b);
    if (x->spec.repeat != y->spec.repeat)
        return x->spec.repeat < y->spec.repeat ? -1 : 1;
    return GPOINTER_TO_INT(g_hash_table_lookup(positions, x->members)) -
           GPOINTER_TO_INT(g_hash_table_lookup(positions, y->members));
}

void ks_rounds_sort(GPtrArray *rounds)
{
    g_autoptr(GHashTable) positions = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = rounds->len; i-- > 0;)
        g_hash_table_insert(positions, (char *)first_row(rounds->pdata[i])->members,
                            GINT_TO_POINTER(i));
    g_ptr_array_sort_with_data(rounds, compare_rounds, positions);
}
