/* fleet_file FILE DEVICES ROWS SAMPLES
 *
 * Records a simulated fleet as rank 0 would, with ROWS cases on every device, and publishes it. It
 * prints the seconds that each of the two took. */
#include "model/clock.h"
#include "store/store.h"

static void warn(const char *text)
{
    g_error("%s", text);
}

static KsResult *simulate(const KsCase *spec, const KsDevice *device, int64_t samples)
{
    KsResult *row = ks_result_new(spec);
    row->mode = "replicate";
    row->host = device->host;
    row->model = device->model;
    row->uuid = device->uuid;
    row->status = "ok";
    row->library = "cuBLASLt 13.1.0";
    row->algorithm = "algo=66 tile=23 stages=35 custom=1 split_k=1, tensor cores";
    row->started = ks_unix_time_s();
    row->median_s = row->mean_s = row->time_s =
        spec->flop_count / g_random_double_range(6e14, 6.1e14);
    row->ci_low_s = row->min_s = row->time_s * g_random_double_range(0.995, 1);
    row->ci_high_s = row->max_s = row->time_s * g_random_double_range(1, 1.005);
    row->wall_s = row->setup_s = g_random_double();
    row->gflops = spec->flop_count / row->time_s / 1e9;
    row->calls_per_sample = row->converged = 1;
    row->sample_count = samples;
    row->samples_s = g_new(double, samples);
    for (int64_t i = 0, seed = g_random_int(); i < samples; i++)
        row->samples_s[i] = row->time_s * (1 + 0.005 * ks_uniform(seed, i, true));
    return row;
}

static KsCase *matmul(int64_t number)
{
    KsCase *spec = ks_record_new(&ks_case_schema);
    int64_t size = 1024 + 64 * number;
    spec->case_id = spec->problem_id = ks_intern_printf("%016" G_GINT64_MODIFIER "x", number);
    spec->op = "matmul";
    spec->backend = "cuda";
    spec->impl = "cublas";
    spec->problem = ks_intern_printf("m=%d n=%d k=%d", (int)size, (int)size, (int)size);
    spec->flop_count = 2 * size * size * size;
    spec->byte_count = 12 * size * size;
    static const char *const names[] = {"m", "n", "k", "batch"};
    spec->params = g_new(KsNamedValue, spec->param_count = G_N_ELEMENTS(names));
    for (int i = 0; i < spec->param_count; i++)
        spec->params[i] = (KsNamedValue){names[i], {KS_INTEGER, .integer = i < 3 ? size : 1}};
    return spec;
}

int main(int argc, char **argv)
{
    g_assert_cmpint(argc, ==, 5);
    double start_s = ks_now_s();
    g_autoptr(KsStore) store = ks_store_open(argv[1], KS_STORE_REPLACE, warn, NULL);
    g_assert_nonnull(store);
    ks_store_begin_run(store, ks_record_new(&ks_run_schema));
    KsContents *contents = ks_store_contents(store);
    for (int i = 0; i < 40; i++) /* as many as the other ops have */
        ks_columns_add_param(contents->columns, ks_intern_printf("other_%d", i), KS_INTEGER);
    for (int i = 0; i < atoi(argv[2]); i++) {
        g_autofree KsDevice *device = ks_record_new(&ks_device_schema);
        device->host = ks_intern_printf("node%04d", i / 8);
        device->backend = "cuda";
        device->ordinal = i % 8;
        device->model = "Simulated 80GB";
        device->uuid = ks_intern_printf("GPU-%08x-0000-0000-0000-%012d", g_random_int(), i);
        ks_store_add_device(store, device);
    }
    g_autoptr(GPtrArray) cases = g_ptr_array_new_with_free_func((GDestroyNotify)ks_case_free);
    for (int c = atoi(argv[3]); c > 0; c--) { /* dearest first, so publishing must reorder */
        KsCase *spec = matmul(c);
        g_ptr_array_insert(cases, 0, spec);
        KS_FOR_EACH (const KsDevice, device, contents->devices) {
            ks_store_add(store, simulate(spec, device, atoi(argv[4])));
            ks_store_sync(store, FALSE);
        }
    }
    double recorded_s = ks_now_s();
    ks_store_sync(store, TRUE);
    g_assert_true(ks_store_publish(store, cases, NULL) && !ks_store_fault(store));
    printf("%g %g\n", recorded_s - start_s, ks_now_s() - recorded_s);
    return 0;
}
