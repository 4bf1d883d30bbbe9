#include "placement/bitmap.h"
#include "placement/cpu_unit.h"
#include "placement/placement.h"

#define TWO_SOCKETS "package:2 numa:2 core:4 pu:2" /* CPUs 0-15 and 16-31 */
#define MAX_RANKS 16

typedef struct {
    const char *cpus;
    const char *gpus; /* the digits of those that the rank sees; 0-3 are near the first socket.
                         Those after a slash it sees through a second backend */
    double quota_cpus;
} Rank;

static KsRankResources resources_of(Rank rank)
{
    KsRankResources grant = {ks_bitmap_parse(rank.cpus), g_ptr_array_new_with_free_func(g_free),
                             rank.quota_cpus};
    for (const char *digit = rank.gpus; digit && *digit; digit++) {
        if (*digit == '/')
            continue;
        KsDevice *gpu = ks_record_new(&ks_device_schema);
        gpu->backend = memchr(rank.gpus, '/', digit - rank.gpus) ? "torch" : "cuda";
        gpu->uuid = ks_intern_printf("GPU-%c", '9' - *digit + '0');
        gpu->pci = ks_intern_printf("0000:%c0:00.0", *digit);
        gpu->cpus = *digit < '4' ? "0-15" : "16-31";
        g_ptr_array_add(grant.accelerators, gpu);
    }
    return grant;
}

/* "RANK:ORDINAL@CPUS ..." for the backend's assigned, with * where shared; then "of COUNT". */
static const char *place(const char *machine, const Rank *ranks, int count, KsCpuUnit unit,
                         gboolean share, const char *backend)
{
    hwloc_topology_t topology;
    hwloc_topology_init(&topology);
    g_assert_cmpint(hwloc_topology_set_synthetic(topology, machine), ==, 0);
    hwloc_topology_load(topology);
    KsRankResources granted[MAX_RANKS];
    for (int i = 0; i < count; i++)
        granted[i] = resources_of(ranks[i]);
    g_autoptr(KsPlacement) placement =
        ks_placement_new(topology, granted, count, "n1", unit, share);
    g_autoptr(GString) text = g_string_new("");
    for (guint i = 0; i < placement->assigned->len; i++) {
        const KsAssignedDevice *at = &g_array_index(placement->assigned, KsAssignedDevice, i);
        if (g_str_equal(at->device.backend, backend))
            g_string_append_printf(text, "%d:%d@%s%s ", at->rank, (int)at->device.ordinal,
                                   at->device.cpus, at->shared ? "*" : "");
    }
    for (int i = 0; i < count; i++) {
        hwloc_bitmap_free(granted[i].cpus);
        g_ptr_array_unref(granted[i].accelerators);
    }
    hwloc_topology_destroy(topology);
    return ks_intern_printf("%sof %d", text->str,
                            GPOINTER_TO_INT(g_hash_table_lookup(placement->counts, backend)));
}

static void test_eight_gpus_get_a_rank_each_and_their_nearest_cores(void)
{
    Rank ranks[8];
    for (int i = 0; i < 8; i++)
        ranks[i] = (Rank){"0-31", "76543210"};
    g_assert_cmpstr(
        place(TWO_SOCKETS, ranks, 8, KS_UNIT_SOCKET, FALSE, "cuda"), ==,
        "0:0@0-15 1:1@0-15 2:2@0-15 3:3@0-15 4:4@16-31 5:5@16-31 6:6@16-31 7:7@16-31 of 8");
    g_assert_cmpstr(place(TWO_SOCKETS, ranks, 8, KS_UNIT_SOCKET, FALSE, "cpu"), ==,
                    "0:0@0,2,4,6,8,10,12,14 1:1@16,18,20,22,24,26,28,30 of 2");
}

static void test_a_bound_rank_takes_a_near_gpu_and_keeps_its_binding(void)
{
    const Rank ranks[] = {{"16-19", "01234567"}, {"0-3", "01234567"}, {"4-7", "7"}};
    g_assert_cmpstr(place(TWO_SOCKETS, ranks, 3, KS_UNIT_SOCKET, FALSE, "cuda"), ==,
                    "0:4@16-19 1:0@0-3 2:7@4-7 of 8");
}

static void test_a_gpu_that_two_backends_see_goes_to_one_rank(void)
{
    const Rank ranks[] = {{"0-15", "1/01"}, {"0-15", "0/01"}, {"0-15", "/01"}};
    g_assert_cmpstr(place(TWO_SOCKETS, ranks, 3, KS_UNIT_SOCKET, FALSE, "torch"), ==,
                    "0:1@0-15 1:0@0-15 of 2");
}

static void test_a_rank_with_a_choice_makes_way_for_one_without(void)
{
    const Rank ranks[] = {{"0-31", "01"}, {"0-7", "0"}};
    g_assert_cmpstr(place(TWO_SOCKETS, ranks, 2, KS_UNIT_SOCKET, FALSE, "cuda"), ==,
                    "0:1@0-15 1:0@0-7 of 2");
    g_assert_cmpstr(place("package:2 core:16 pu:1", ranks, 2, KS_UNIT_SOCKET, FALSE, "cpu"), ==,
                    "0:1@16-31 1:0@0-7 of 2");
}

static void test_uneven_nodes_leave_ranks_idle_unless_they_share(void)
{
    const Rank ranks[] = {{"0-31", "04"}, {"0-31", "04"}, {"0-31", "04"}};
    g_assert_cmpstr(place(TWO_SOCKETS, ranks, 3, KS_UNIT_SOCKET, FALSE, "cuda"), ==,
                    "0:0@0-15 1:1@16-31 of 2");
    g_assert_cmpstr(place(TWO_SOCKETS, ranks, 3, KS_UNIT_SOCKET, TRUE, "cuda"), ==,
                    "0:0@0-15* 1:1@16-31 2:0@0-15* of 2");
    g_assert_cmpstr(place("package:1 core:3 pu:1", ranks, 3, KS_UNIT_SOCKET, FALSE, "cpu"), ==,
                    "0:0@0-2 of 1");
}

static void test_a_restricted_cpuset_cuts_the_units_down(void)
{
    const Rank ranks[] = {{"13-21"}, {"13-21"}};
    g_assert_cmpstr(place(TWO_SOCKETS, ranks, 1, KS_UNIT_SOCKET, FALSE, "cpu"), ==,
                    "0:1@16,18,20 of 2");
    g_assert_cmpstr(place(TWO_SOCKETS, ranks, 2, KS_UNIT_SOCKET, FALSE, "cpu"), ==,
                    "0:1@16,18,20 1:0@13-14 of 2");
}

static void test_each_unit_has_its_size(void)
{
    const Rank ranks[] = {{"0-31"}, {"0-31"}};
    g_assert_cmpstr(place(TWO_SOCKETS, ranks, 2, KS_UNIT_CORE, FALSE, "cpu"), ==,
                    "0:0@0 1:1@2 of 16");
    g_assert_cmpstr(place(TWO_SOCKETS, ranks, 2, KS_UNIT_NUMA, FALSE, "cpu"), ==,
                    "0:0@0,2,4,6 1:1@8,10,12,14 of 4");
    g_assert_cmpstr(place("package:2 core:4 pu:1", ranks, 2, KS_UNIT_NODE, FALSE, "cpu"), ==,
                    "0:0@0-7 of 1");
    g_assert_cmpstr(
        place("package:2 [numa] [numa] core:2 pu:1", ranks, 2, KS_UNIT_NUMA, FALSE, "cpu"), ==,
        "0:0@0-1 1:1@2-3 of 2");
}

static void test_a_quota_is_divided_in_whole_cores(void)
{
    Rank ranks[] = {{"0-31", "0145", 5.5}, {"0-31", "0145", 5.5}, {"0-31", "0145", 5.5}};
    g_assert_cmpstr(place(TWO_SOCKETS, ranks, 3, KS_UNIT_SOCKET, FALSE, "cpu"), ==,
                    "0:0@0,2 1:1@16,18 of 2");
    g_assert_cmpstr(place(TWO_SOCKETS, ranks, 2, KS_UNIT_SOCKET, FALSE, "cuda"), ==,
                    "0:0@0,2 1:1@4,6 of 4");
    ranks[1].quota_cpus = 2;
    g_assert_cmpstr(place(TWO_SOCKETS, ranks, 3, KS_UNIT_SOCKET, FALSE, "cuda"), ==,
                    "0:0@0 1:1@2 2:2@16 of 4");
    g_assert_cmpstr(place(TWO_SOCKETS, ranks, 3, KS_UNIT_NODE, TRUE, "cpu"), ==,
                    "0:0@0,2* 1:0@0,2* 2:0@0,2* of 1");
    Rank confined[] = {{"0-1", "012", 2}, {"0-1", "012", 2}, {"0-1", "012", 2}};
    g_assert_cmpstr(place(TWO_SOCKETS, confined, 3, KS_UNIT_SOCKET, FALSE, "cuda"), ==,
                    "0:0@0-1 1:1@0-1 2:2@0-1 of 3");
}

static const char *arm_model(const char *implementer, const char *part)
{
    hwloc_topology_t topology;
    hwloc_topology_init(&topology);
    hwloc_topology_set_synthetic(topology, "package:1 core:2 pu:1");
    hwloc_topology_load(topology);
    hwloc_obj_t package = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PACKAGE, 0);
    hwloc_obj_add_info(package, "CPUModel", "ARMv8 Processor rev 1 (v8l)");
    hwloc_obj_add_info(package, "CPUImplementer", implementer);
    hwloc_obj_add_info(package, "CPUPart", part);
    const char *model = ks_cpu_device(topology, package, package->cpuset, "n1").model;
    hwloc_topology_destroy(topology);
    return model;
}

static void test_arm_chips_are_told_apart(void)
{
    g_assert_cmpstr(arm_model("0x41", "0xd4f"), ==, "Arm Neoverse V2 (2 cores)");
    g_assert_cmpstr(arm_model("0x41", "0xd0c"), ==, "Arm Neoverse N1 (2 cores)");
    g_assert_cmpstr(arm_model("0x48", "0xd40"), ==, "Arm implementer 0x48 part 0xd40 (2 cores)");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/placement/eight-gpus",
                    test_eight_gpus_get_a_rank_each_and_their_nearest_cores);
    g_test_add_func("/placement/bound", test_a_bound_rank_takes_a_near_gpu_and_keeps_its_binding);
    g_test_add_func("/placement/two-backends", test_a_gpu_that_two_backends_see_goes_to_one_rank);
    g_test_add_func("/placement/make-way", test_a_rank_with_a_choice_makes_way_for_one_without);
    g_test_add_func("/placement/uneven", test_uneven_nodes_leave_ranks_idle_unless_they_share);
    g_test_add_func("/placement/restricted", test_a_restricted_cpuset_cuts_the_units_down);
    g_test_add_func("/placement/units", test_each_unit_has_its_size);
    g_test_add_func("/placement/quota", test_a_quota_is_divided_in_whole_cores);
    g_test_add_func("/placement/arm", test_arm_chips_are_told_apart);
    return g_test_run();
}
