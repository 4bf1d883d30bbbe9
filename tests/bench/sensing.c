/* sensing BACKEND KEY=VALUE...
 *
 * What the readings of /sensors cost. A loss of 0.5% would drown in noise, so each case is measured
 * under RUSH times as many readings and under none, and the loss is divided by their number. */
#include "executor/run_case.h"
#include "model/clock.h"
#include "sweep/sweep.h"

#define RUSH 10

typedef struct {
    KsOpenDevice *device;
    int stopping, count;
    double reading_s; /* all of them took */
} Reader;

static void *read_on(void *data)
{
    Reader *reader = data;
    g_autofree KsReading *reading = ks_record_new(&ks_reading_schema);
    while (!g_atomic_int_get(&reader->stopping)) {
        double start_s = ks_now_s();
        g_assert_true(ks_device_read_sensors(reader->device, reading));
        reader->reading_s += ks_now_s() - start_s;
        reader->count++;
        ks_sleep_s(start_s + 1.0 / RUSH - ks_now_s());
    }
    return NULL;
}

static void compare(KsOpenDevice *device, const KsCase *spec)
{
    static const gboolean is_read[] = {FALSE, TRUE, TRUE, FALSE}; /* a steady drift cancels */
    Reader reader = {device};
    double times_s[2] = {0}, watched_s = 0;
    for (size_t turn = 0; turn < G_N_ELEMENTS(is_read); turn++) {
        g_autoptr(KsResult) row = ks_result_new(spec);
        double start_s = ks_now_s();
        reader.stopping = !is_read[turn];
        GThread *thread = g_thread_new("reader", read_on, &reader);
        ks_run_case(device, NULL, row);
        g_atomic_int_set(&reader.stopping, TRUE);
        g_thread_join(thread);
        g_assert_cmpstr(row->status, ==, "ok");
        times_s[is_read[turn]] += row->time_s;
        watched_s += is_read[turn] * (ks_now_s() - start_s);
    }
    double loss = times_s[TRUE] / times_s[FALSE] - 1, per_s = reader.count / watched_s;
    printf("%s %s %s: %.1f readings a second, of %.1f ms each, add %+.2f%%; one adds %+.3f%%\n",
           spec->op, spec->dtype, spec->problem, per_s, 1e3 * reader.reading_s / reader.count,
           100 * loss, 100 * loss / per_s);
}

int main(int argc, char **argv)
{
    g_assert_cmpint(argc, >, 2);
    g_autoptr(KsRegistry) registry = ks_registry_new(KS_TEST_MODULE_DIR, NULL, NULL);
    g_autoptr(KsSweep) sweep =
        ks_sweep_read(registry, NULL, (const char *const *)argv + 2, KS_DEFAULT_MAX_CASES, NULL);
    g_autoptr(GPtrArray) cases = ks_sweep_expand(sweep, (const char *[]){argv[1], NULL}, NULL);
    ks_device first = {0};
    const ks_backend *backend = ks_backend_load(ks_registry_backend(registry, argv[1]), NULL);
    if (backend->describe)
        g_assert_cmpint(backend->describe(0, &first, &(ks_message){""}), ==, KS_OK);
    KsOpenDevice *device = ks_device_open(registry, argv[1], first.uuid, 1, G_MAXINT64);
    for (guint i = 0; i < cases->len; i++)
        compare(device, cases->pdata[i]);
    ks_device_close(device);
    return 0;
}
