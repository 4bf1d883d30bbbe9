#include "cuda/backend/devices.h"

#include <dlfcn.h>

#include "cuda/status.h"
#include "nvml/nvml.h"

static ks_status explain_absence(cudaError_t error, ks_message *why)
{
    int driver = 0;
    cudaDriverGetVersion(&driver);
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (driver == 0 || error == cudaErrorStubLibrary)
        return ks_fail(why, KS_UNAVAILABLE, "no NVIDIA driver is installed");
    if (error == cudaErrorInsufficientDriver)
        return ks_fail(why, KS_UNAVAILABLE,
                       "the NVIDIA driver is for CUDA %d.%d, and this build needs CUDA %d",
                       driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000);
    if (error == cudaErrorNoDevice && visible)
        return ks_fail(why, KS_UNAVAILABLE, "no GPU is visible with CUDA_VISIBLE_DEVICES=\"%s\"",
                       visible);
    return ks_fail(why, KS_UNAVAILABLE, "the NVIDIA driver says: %s", cudaGetErrorString(error));
}

ks_status devices_count(int *count, ks_message *why)
{
    cudaError_t error = cudaGetDeviceCount(count);
    if (error == cudaSuccess)
        return KS_OK;
    *count = 0;
    return explain_absence(error, why);
}

/* Only this call of the driver promises a MIG instance's own UUID rather than its card's. */
static bool driver_uuid(int index, cudaUUID_t *uuid)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    if (!driver)
        return false;
    int (*get_device)(int *, int) = dlsym(driver, "cuDeviceGet");
    int (*get_uuid)(cudaUUID_t *, int) = dlsym(driver, "cuDeviceGetUuid_v2");
    int handle = 0;
    bool known =
        get_device && get_uuid && get_device(&handle, index) == 0 && get_uuid(uuid, handle) == 0;
    dlclose(driver);
    return known;
}

/* Sets the model and the UUID, which is spelled as nvidia-smi does, and what comes with them. */
static ks_status identify(int index, ks_device *device, ks_message *why)
{
    struct cudaDeviceProp properties;
    KS_TRY(cuda_status(cudaGetDeviceProperties(&properties, index), why));
    cudaUUID_t uuid;
    if (!driver_uuid(index, &uuid))
        return ks_fail(why, KS_ERROR, "the NVIDIA driver gives no UUID for GPU %d", index);

    char *end = stpcpy(device->uuid, strstr(properties.name, "MIG") ? "MIG" : "GPU");
    for (int i = 0; i < 16; i++) {
        bool dash = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        end += sprintf(end, "%s%02x", dash ? "-" : "", (unsigned char)uuid.bytes[i]);
    }
    snprintf(device->model, sizeof device->model, "%.95s", properties.name);
    snprintf(device->pci, sizeof device->pci, "%04x:%02x:%02x.0", properties.pciDomainID,
             properties.pciBusID, properties.pciDeviceID);
    device->cores = properties.multiProcessorCount;
    device->memory_bytes = (int64_t)properties.totalGlobalMem;
    return KS_OK;
}

static double clock_mhz(int index, enum cudaDeviceAttr attribute)
{
    int clock_khz = 0;
    cudaDeviceGetAttribute(&clock_khz, attribute, index);
    return clock_khz > 0 ? 1e-3 * clock_khz : NAN;
}

ks_status devices_describe(int index, ks_device *device, ks_message *why)
{
    KS_TRY(identify(index, device, why));
    device->clock_mhz = clock_mhz(index, cudaDevAttrClockRate);
    device->memory_clock_mhz = clock_mhz(index, cudaDevAttrMemoryClockRate);
    nvml_describe(nvml_find(device->uuid), device);
    return KS_OK;
}

ks_status devices_find(const char *uuid, int *index, ks_message *why)
{
    int count = 0;
    KS_TRY(devices_count(&count, why));
    for (*index = 0; *index < count; ++*index) {
        ks_device device = {0};
        if (identify(*index, &device, why) == KS_OK && strcmp(device.uuid, uuid) == 0)
            return KS_OK;
    }
    return ks_fail(why, KS_UNAVAILABLE, "%s is not among the %d visible GPUs", uuid, count);
}
