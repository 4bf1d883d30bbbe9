/* What the schedule costs a row, on 1,000 devices and on 10,000. It should be about the same. */
#include "schedule/schedule.h"
#include "model/clock.h"

#define EACH_HOST 8
#define ROWS_EACH 10

static gboolean is_pending(const KsCase *spec, const char *place, void *data)
{
    return TRUE;
}

static GPtrArray *make_devices(int count)
{
    GPtrArray *devices = g_ptr_array_new_with_free_func(g_free);
    for (int rank = 0; rank < count; rank++) {
        KsAssignedDevice assigned = {{.host = ks_intern_printf("n%d", rank / EACH_HOST),
                                      .backend = "cuda",
                                      .model = "GPU",
                                      .uuid = ks_intern_printf("GPU-%d", rank)},
                                     rank};
        g_ptr_array_add(devices, g_memdup2(&assigned, sizeof assigned));
    }
    return devices;
}

static GPtrArray *make_cases(int count, const char *neighbours)
{
    GPtrArray *cases = g_ptr_array_new_with_free_func((GDestroyNotify)ks_case_free);
    for (int i = 0; i < count; i++) {
        KsCase *spec = ks_record_new(&ks_case_schema);
        spec->problem_id = ks_intern_printf("%d", i);
        spec->backend = "cuda";
        spec->neighbours = neighbours;
        g_ptr_array_add(cases, spec);
    }
    return cases;
}

/* Ranks finish in the order in which they began. One device in a hundred fails every case. */
static double row_cost_s(int devices, gboolean replicate, const char *neighbours)
{
    g_autoptr(GPtrArray) fleet = make_devices(devices);
    g_autoptr(GPtrArray) cases = make_cases(ROWS_EACH * (replicate ? 1 : devices), neighbours);
    double start_s = ks_now_s();
    KsHealth *health = ks_health_new();
    g_autoptr(KsSchedule) schedule =
        ks_schedule_new((KsScheduleInput){fleet, devices, replicate, health, is_pending}, cases);
    GQueue flying = G_QUEUE_INIT;
    for (;;) {
        for (KsScheduledCase next; ks_schedule_next(schedule, &next);) {
            g_queue_push_tail(&flying, (void *)next.assigned);
            ks_schedule_ready(schedule, next.assigned->rank);
        }
        ks_schedule_take_start(schedule);
        const KsAssignedDevice *assigned = g_queue_pop_head(&flying);
        if (!assigned)
            break;
        ks_schedule_finish(schedule, assigned->rank,
                           assigned->rank % 100 == 99 ? KS_FAILED : KS_PASSED, 1);
    }
    g_assert_true(ks_schedule_is_done(schedule));
    ks_health_free(health);
    return (ks_now_s() - start_s) / (double)ks_schedule_rows(schedule);
}

static void compare(gboolean replicate, const char *neighbours)
{
    double small_s = row_cost_s(1000, replicate, neighbours),
           large_s = row_cost_s(10000, replicate, neighbours);
    printf("%-9s neighbours=%-4s %6.2f us a row on 1,000 devices, %6.2f on 10,000\n",
           replicate ? "replicate" : "spread", neighbours, 1e6 * small_s, 1e6 * large_s);
}

int main(void)
{
    compare(FALSE, "any");
    compare(FALSE, "idle");
    compare(TRUE, "any");
    compare(TRUE, "same");
    compare(TRUE, "idle");
    return 0;
}
