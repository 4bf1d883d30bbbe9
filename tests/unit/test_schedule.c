#include "cluster/groups.h"
#include "cluster/schedule.h"

#define RANKS 6
#define PROBLEMS 12
#define VARIANTS 3

static GPtrArray *make_seats(int nodes, int each, const char *const *backends)
{
    GPtrArray *seats = g_ptr_array_new_with_free_func(g_free);
    for (int rank = 0; rank < nodes * each; rank++) {
        for (const char *const *backend = backends; *backend; backend++) {
            KsSeat seat = {{.host = ks_intern_printf("n%d", rank / each),
                            .backend = *backend,
                            .model = rank % 3 ? "common" : "rare",
                            .uuid = ks_intern_printf("%s%d", *backend, rank),
                            .ordinal = rank % each},
                           rank};
            g_ptr_array_add(seats, g_memdup2(&seat, sizeof seat));
        }
    }
    return seats;
}

static GPtrArray *make_cases(void)
{
    GPtrArray *cases = g_ptr_array_new_with_free_func((GDestroyNotify)ks_case_free);
    for (int i = 0; i < 2 * PROBLEMS * VARIANTS; i++) {
        KsCase *spec = ks_case_new();
        spec->case_id = ks_intern_printf("%d", i);
        spec->problem_id = ks_intern_printf("%d", i % PROBLEMS);
        spec->cost_s = i % PROBLEMS % 5;
        spec->backend = i < PROBLEMS * VARIANTS ? "cpu" : "cuda";
        g_ptr_array_add(cases, spec);
    }
    return cases;
}

static gboolean all_but_case_0(const KsCase *spec, const char *place, void *data)
{
    return !g_str_equal(spec->case_id, "0");
}

static void count_row(GHashTable *rows, const KsAssignment *done, gboolean replicate)
{
    const KsDevice *device = &done->seat->device;
    g_assert_cmpstr(done->spec->backend, ==, device->backend);
    g_assert_true(g_hash_table_add(
        rows, g_strconcat(done->spec->case_id, replicate ? device->uuid : device->model, NULL)));
}

/* Ranks finish, and are lost, in a random order. */
static void play(guint32 seed, gboolean replicate)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
    g_autoptr(GPtrArray) seats = make_seats(RANKS, 1, (const char *[]){"cpu", "cuda", NULL});
    g_autoptr(GPtrArray) cases = make_cases();
    g_autoptr(KsSchedule) schedule =
        ks_schedule_new(seats, RANKS, cases, replicate, all_but_case_0, NULL);
    g_autoptr(GHashTable) rows = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    KsAssignment flying[RANKS] = {0};
    int64_t expected = (int64_t)(cases->len - 1) * (replicate ? RANKS : 2);
    g_assert_cmpint(ks_schedule_left(schedule), ==, expected);
    gboolean cpus_began = FALSE;
    for (int step = 0; ks_schedule_left(schedule) > 0; step++) {
        g_assert_cmpint(step, <, 100000);
        int rank = g_rand_int_range(rand, 0, RANKS);
        if (rank > 0 && g_rand_double(rand) < 0.004) {
            g_autoptr(GArray) orphans = ks_schedule_lose(schedule, rank);
            for (guint i = 0; i < orphans->len; i++)
                count_row(rows, &g_array_index(orphans, KsAssignment, i), replicate);
            flying[rank].spec = NULL;
        } else if (flying[rank].spec) {
            g_assert_true(!cpus_began || g_str_equal(flying[rank].spec->backend, "cpu"));
            count_row(rows, &flying[rank], replicate);
            ks_schedule_finish(schedule, rank);
            flying[rank].spec = NULL;
        } else if (ks_schedule_next(schedule, rank, &flying[rank])) {
            cpus_began |= g_str_equal(flying[rank].spec->backend, "cpu");
        }
    }
    g_assert_cmpint(g_hash_table_size(rows), ==, expected);
}

static void test_every_pending_row_comes_exactly_once_whoever_is_lost(void)
{
    for (guint32 seed = 0; seed < 200; seed++)
        play(seed, seed % 2);
}

static const char *describe_rounds(int nodes, int each, const char *kind)
{
    g_autoptr(GPtrArray) seats = make_seats(nodes, each, (const char *[]){"cpu", "cuda", NULL});
    g_autoptr(GPtrArray) rounds = ks_group_rounds(seats, "cuda", kind);
    g_autoptr(GString) text = g_string_new("");
    for (guint r = 0; r < rounds->len; r++) {
        const GPtrArray *groups = rounds->pdata[r];
        for (guint g = 0; g < groups->len; g++)
            g_string_append_printf(text, "%s%s",
                                   g   ? " "
                                   : r ? " | "
                                       : "",
                                   ks_group_members(groups->pdata[g]));
    }
    return ks_intern(text->str);
}

static void test_groups(void)
{
    g_assert_cmpstr(describe_rounds(2, 8, "world"), ==, "n0:0-7,n1:0-7");
    g_assert_cmpstr(describe_rounds(2, 8, "node"), ==, "n0:0-7 n1:0-7");
    g_assert_cmpstr(describe_rounds(1, 8, "pairs"), ==, "");
    g_assert_cmpstr(describe_rounds(2, 2, "pairs"), ==, "n0:0,n1:0 | n0:1,n1:1");
    g_assert_cmpstr(describe_rounds(3, 1, "pairs"), ==, "n0:0,n1:0 | n1:0,n2:0 | n0:0,n2:0");
    g_assert_cmpstr(describe_rounds(4, 1, "pairs"), ==,
                    "n0:0,n1:0 n2:0,n3:0 | n1:0,n2:0 n0:0,n3:0");
    g_assert_true(g_str_has_suffix(describe_rounds(500, 8, "world"), ",..."));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/schedule/exactly-once",
                    test_every_pending_row_comes_exactly_once_whoever_is_lost);
    g_test_add_func("/schedule/groups", test_groups);
    return g_test_run();
}
