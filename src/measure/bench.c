#include "measure/measure.h"
#include "model/clock.h"

static ks_status open_device(KsBench *bench, const char *name, const char *uuid)
{
    g_autoptr(GError) error = NULL;
    const ks_backend *backend = ks_backend_load(ks_registry_backend(bench->registry, name), &error);
    if (!backend)
        return ks_fail(&bench->why, KS_UNAVAILABLE, "%s", error->message);
    KS_TRY(backend->open(uuid, &bench->device, &bench->stream, &bench->why));
    bench->backend = backend;
    return KS_OK;
}

KsBench *ks_bench_open(const KsRegistry *registry, const char *backend, const char *uuid,
                       int threads, int64_t host_memory_bytes)
{
    double start_s = ks_now_s();
    KsBench *bench = g_new(KsBench, 1);
    *bench = (KsBench){.registry = registry,
                       .is_host = g_str_equal(backend, KS_HOST_BACKEND),
                       .threads = threads,
                       .host_memory_bytes = host_memory_bytes};
    bench->failure = open_device(bench, backend, uuid);
    bench->unreported_setup_s = ks_now_s() - start_s;
    return bench;
}

void ks_bench_close(KsBench *bench)
{
    if (bench->backend && bench->backend->close)
        bench->backend->close(bench->device);
    g_free(bench);
}
