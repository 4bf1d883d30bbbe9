#include "measure/device.h"
#include "model/clock.h"

static ks_status open_device(KsOpenDevice *device, const char *name, const char *uuid)
{
    g_autoptr(GError) error = NULL;
    const ks_backend *backend =
        ks_backend_load(ks_registry_backend(device->registry, name), &error);
    if (!backend)
        return ks_fail(&device->why, KS_UNAVAILABLE, "%s", error->message);
    KS_TRY(backend->open(uuid, &device->handle, &device->stream, &device->why));
    device->backend = backend;
    return KS_OK;
}

KsOpenDevice *ks_device_open(const KsRegistry *registry, const char *backend, const char *uuid,
                             int threads, int64_t host_memory_bytes)
{
    double start_s = ks_now_s();
    KsOpenDevice *device =
        KS_NEW(KsOpenDevice, .registry = registry, .is_host = g_str_equal(backend, KS_HOST_BACKEND),
               .threads = threads, .host_memory_bytes = host_memory_bytes);
    device->failure = open_device(device, backend, uuid);
    device->unreported_setup_s = ks_now_s() - start_s;
    return device;
}

void ks_device_close(KsOpenDevice *device)
{
    if (device->backend && device->backend->close)
        device->backend->close(device->handle);
    g_free(device);
}
