#include "schedule/groups.h"
#include "schedule/schedule.h"

#define RANKS 6
#define PROBLEMS 12
#define VARIANTS 3

static GPtrArray *make_devices(int nodes, int each, const char *const *backends)
{
    GPtrArray *devices = g_ptr_array_new_with_free_func(g_free);
    for (int rank = 0; rank < nodes * each; rank++) {
        for (const char *const *backend = backends; *backend; backend++) {
            KsAssignedDevice assigned = {{.host = ks_intern_printf("n%d", rank / each),
                                          .backend = *backend,
                                          .model = rank % 3 ? "common" : "rare",
                                          .uuid = ks_intern_printf("%s%d", *backend, rank),
                                          .ordinal = rank % each},
                                         rank};
            g_ptr_array_add(devices, g_memdup2(&assigned, sizeof assigned));
        }
    }
    return devices;
}

static GPtrArray *make_cases(void)
{
    GPtrArray *cases = g_ptr_array_new_with_free_func((GDestroyNotify)ks_case_free);
    for (int i = 0; i < 2 * PROBLEMS * VARIANTS; i++) {
        KsCase *spec = ks_record_new(&ks_case_schema);
        spec->case_id = ks_intern_printf("%d", i);
        spec->problem_id = ks_intern_printf("%d", i % PROBLEMS);
        spec->cost_s = i % PROBLEMS % 5;
        spec->backend = i < PROBLEMS * VARIANTS ? "cpu" : "cuda";
        g_ptr_array_add(cases, spec);
    }
    return cases;
}

typedef struct {
    gboolean replicate;
    GHashTable *rows; /* whether each passed, by key */
    KsScheduledCase flying[RANKS];
    GQueue held[RANKS]; /* KsCase */
    gboolean ready[RANKS], started[RANKS], lost[RANKS];
} Game;

static char *key_of(const KsCase *spec, const char *place)
{
    return g_strconcat(spec->case_id, " ", place, NULL);
}

/* Case 0 is done everywhere, and case 1 on one device. */
static gboolean is_pending(const KsCase *spec, const char *place, void *data)
{
    g_autofree char *key = key_of(spec, place);
    return !g_str_equal(spec->case_id, "0") && !g_str_equal(key, "1 cpu2") &&
           !g_hash_table_contains(((Game *)data)->rows, key);
}

static void add_row(Game *game, const KsScheduledCase *done, gboolean passed)
{
    const KsDevice *device = &done->assigned->device;
    const char *place =
        game->replicate || ks_case_is_for_all(done->spec) ? device->uuid : device->model;
    g_assert_cmpstr(done->spec->backend, ==, device->backend);
    g_assert_true(is_pending(done->spec, place, game));
    g_hash_table_insert(game->rows, key_of(done->spec, place), GINT_TO_POINTER(passed));
}

static void check_company(const Game *game, const KsScheduledCase *next)
{
    g_assert_false(game->lost[next->assigned->rank]);
    g_assert_true(!game->flying[next->assigned->rank].spec ||
                  (next->assigned->rank > 0 && g_str_equal(next->spec->neighbours, "any")));
    for (const KsScheduledCase *other = game->flying; other < game->flying + RANKS; other++) {
        if (!other->spec)
            continue;
        g_assert_cmpstr(other->spec->backend, ==, next->spec->backend);
        g_assert_cmpstr(other->spec->neighbours, ==, next->spec->neighbours);
        if (ks_case_is_for_all(next->spec))
            g_assert_true(other->spec == next->spec && !game->started[other - game->flying]);
        if (g_str_equal(next->spec->neighbours, "idle"))
            g_assert_cmpstr(other->assigned->device.host, !=, next->assigned->device.host);
    }
}

static void hand_out(Game *game, KsSchedule *schedule)
{
    for (KsScheduledCase next; ks_schedule_next(schedule, &next);) {
        check_company(game, &next);
        int rank = next.assigned->rank;
        if (game->flying[rank].spec)
            g_queue_push_tail(&game->held[rank], (void *)next.spec);
        else
            game->flying[rank] = next;
        game->ready[rank] = game->started[rank] = FALSE;
    }
    for (KsScheduledCase next; ks_schedule_take_unplaceable(schedule, &next);)
        add_row(game, &next, FALSE);
    gboolean start = ks_schedule_take_start(schedule);
    for (int rank = 0; start && rank < RANKS; rank++) {
        g_assert_true(!game->flying[rank].spec || game->ready[rank]);
        game->started[rank] = TRUE;
    }
}

/* The sick rank fails everything at once, and problem 3 fails everywhere. */
static void advance(Game *game, KsSchedule *schedule, int rank, gboolean is_sick)
{
    KsScheduledCase done = game->flying[rank];
    g_assert(done.spec);
    if (ks_case_is_for_all(done.spec) && !is_sick && !game->started[rank]) {
        game->ready[rank] = TRUE;
        ks_schedule_ready(schedule, rank);
        return;
    }
    gboolean passed = !is_sick && !g_str_equal(done.spec->problem_id, "3");
    game->flying[rank].spec = g_queue_pop_head(&game->held[rank]);
    if (ks_schedule_finish(schedule, rank, passed ? KS_PASSED : KS_FAILED, pow(10, -rank % 4)))
        add_row(game, &done, passed);
}

/* Ranks finish, are held and are lost in a random order. */
static void play(guint32 seed, gboolean replicate, gboolean mixed, double loss, int sick)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
    g_autoptr(GPtrArray) devices =
        make_devices(RANKS / 2, 2, (const char *[]){"cpu", "cuda", NULL});
    g_autoptr(GPtrArray) cases = make_cases();
    for (guint i = 0; mixed && i < cases->len; i++)
        ((KsCase *)cases->pdata[i])->neighbours =
            (const char *[]){"any", "same", "idle"}[g_rand_int_range(rand, 0, 3)];
    g_autoptr(GHashTable) rows = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) faulty = g_hash_table_new(g_str_hash, g_str_equal);
    Game game = {replicate, rows};
    KsHealth *health = ks_health_new();
    g_autoptr(KsSchedule) schedule = ks_schedule_new(
        (KsScheduleInput){devices, RANKS, replicate, health, is_pending, &game}, cases);
    for (int step = 0; hand_out(&game, schedule), !ks_schedule_is_done(schedule); step++) {
        g_assert_cmpint(step, <, 100000);
        int rank = sick >= 0 && step % 2 ? sick : g_rand_int_range(rand, 0, RANKS);
        ks_schedule_spare_rank0(schedule, step % 100 < 30);
        if (rank > 0 && g_rand_double(rand) < loss) {
            KsScheduledCase in_flight = {0};
            ks_schedule_lose(schedule, rank, &in_flight);
            g_assert_true(in_flight.spec == game.flying[rank].spec);
            game.lost[rank] = TRUE;
            g_queue_clear(&game.held[rank]);
            game.flying[rank].spec = NULL;
        } else if (game.flying[rank].spec) {
            advance(&game, schedule, rank, rank == sick);
        }
    }
    for (const KsDevice *device; (device = ks_health_take_faulty(health));)
        g_hash_table_add(faulty, (char *)device->uuid);
    g_assert_cmpint(g_hash_table_size(rows), ==, ks_schedule_rows(schedule));
    for (guint i = 0; i < devices->len; i++) {
        const KsAssignedDevice *assigned = devices->pdata[i];
        if (assigned->rank != sick || loss == 0) {
            g_assert_cmpint(g_hash_table_contains(faulty, assigned->device.uuid), ==,
                            assigned->rank == sick);
        }
    }
    for (guint i = 1; i < cases->len && !replicate && !mixed && loss == 0; i++) {
        const KsCase *spec = cases->pdata[i];
        g_autofree char *key = key_of(spec, "common");
        g_assert_cmpint(g_hash_table_lookup(rows, key) == NULL, ==,
                        g_str_equal(spec->problem_id, "3"));
    }
    ks_health_free(health);
}

static void test_every_pending_row_comes_exactly_once_whoever_is_lost(void)
{
    for (guint32 seed = 0; seed < 400; seed++)
        play(seed, seed % 2, seed / 2 % 2, 0.002, seed / 4 % 2 ? (int)(seed % RANKS) : -1);
}

static void test_a_sick_device_is_named_alone_and_costs_no_case(void)
{
    for (guint32 seed = 0; seed < 400; seed++)
        play(seed, seed % 2, seed / 2 % 2, 0, (int)(seed / 4 % RANKS));
}

static gboolean is_always_pending(const KsCase *spec, const char *place, void *data)
{
    return TRUE;
}

/* Each repeat has a few long cases and many short ones, so ranks meet the long while they hold
 * many. */
static void test_holding_cases_keeps_the_balance(void)
{
    enum { CASES = 3000, EACH_REPEAT = 1000, LONG = 2 * RANKS };
    g_autoptr(GPtrArray) devices = make_devices(RANKS, 1, (const char *[]){"cuda", NULL});
    for (guint i = 0; i < RANKS; i++)
        ((KsAssignedDevice *)devices->pdata[i])->device.model = "common";
    g_autoptr(GPtrArray) cases = g_ptr_array_new_with_free_func((GDestroyNotify)ks_case_free);
    double total_s = 0, now_s = 0, free_at_s[RANKS] = {0};
    for (int i = 0; i < CASES; i++) {
        KsCase *spec = ks_record_new(&ks_case_schema);
        spec->problem_id = ks_intern_printf("%d", i % EACH_REPEAT);
        spec->backend = "cuda";
        spec->repeat = i / EACH_REPEAT;
        total_s += spec->cost_s = i % EACH_REPEAT < LONG ? 1 : 1e-3;
        g_ptr_array_add(cases, spec);
    }
    KsHealth *health = ks_health_new();
    g_autoptr(KsSchedule) schedule =
        ks_schedule_new((KsScheduleInput){devices, RANKS, FALSE, health, is_always_pending}, cases);
    GQueue sent[RANKS] = {0};
    int results_while_ahead = 0;
    while (!ks_schedule_is_done(schedule)) {
        for (KsScheduledCase next; ks_schedule_next(schedule, &next);) {
            g_queue_push_tail(&sent[next.assigned->rank], (void *)next.spec);
            if (sent[next.assigned->rank].length == 1)
                free_at_s[next.assigned->rank] = now_s + next.spec->cost_s;
        }
        int first = 0;
        for (int rank = 1; rank < RANKS; rank++)
            if (sent[rank].length && (!sent[first].length || free_at_s[rank] < free_at_s[first]))
                first = rank;
        now_s = free_at_s[first];
        results_while_ahead += ks_schedule_is_ahead(schedule);
        ks_schedule_finish(schedule, first, KS_PASSED,
                           ((KsCase *)g_queue_pop_head(&sent[first]))->cost_s);
        if (sent[first].length)
            free_at_s[first] += ((KsCase *)g_queue_peek_head(&sent[first]))->cost_s;
    }
    g_assert_cmpfloat(total_s / RANKS / now_s, >, 0.99);
    g_assert_cmpint(results_while_ahead, >, CASES * 9 / 10);
    ks_health_free(health);
}

static void test_all_pairs_meet_once_and_no_device_is_busy_twice(void)
{
    for (int count = 1; count <= 17; count++) {
        g_autoptr(GPtrArray) devices = make_devices(count, 1, (const char *[]){"cuda", NULL});
        g_autoptr(GPtrArray) rounds = ks_group_rounds(devices, "cuda", "all_pairs");
        g_autoptr(GHashTable) pairs = g_hash_table_new(g_str_hash, g_str_equal);
        g_assert_cmpint(rounds->len, <=, count);
        for (guint r = 0; r < rounds->len; r++) {
            const GPtrArray *groups = rounds->pdata[r];
            g_autoptr(GHashTable) busy = g_hash_table_new(NULL, NULL);
            for (guint g = 0; g < groups->len; g++) {
                const GPtrArray *pair = groups->pdata[g];
                g_assert_true(pair->len == 2 && g_hash_table_add(busy, pair->pdata[0]) &&
                              g_hash_table_add(busy, pair->pdata[1]));
                g_assert_true(g_hash_table_add(pairs, (char *)ks_group_members(pair)));
            }
        }
        g_assert_cmpint(g_hash_table_size(pairs), ==, count * (count - 1) / 2);
    }
}

static const char *describe_rounds(int nodes, int each, const char *kind)
{
    g_autoptr(GPtrArray) devices = make_devices(nodes, each, (const char *[]){"cpu", "cuda", NULL});
    g_autoptr(GPtrArray) rounds = ks_group_rounds(devices, "cuda", kind);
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
    g_assert_cmpstr(describe_rounds(KS_MAX_ALL_PAIRS + 1, 1, "all_pairs"), ==, "");
    g_assert_true(g_str_has_suffix(describe_rounds(500, 8, "world"), ",..."));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/schedule/exactly-once",
                    test_every_pending_row_comes_exactly_once_whoever_is_lost);
    g_test_add_func("/schedule/sick", test_a_sick_device_is_named_alone_and_costs_no_case);
    g_test_add_func("/schedule/balance", test_holding_cases_keeps_the_balance);
    g_test_add_func("/schedule/all-pairs", test_all_pairs_meet_once_and_no_device_is_busy_twice);
    g_test_add_func("/schedule/groups", test_groups);
    return g_test_run();
}
