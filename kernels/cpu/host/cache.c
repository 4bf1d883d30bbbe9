#include "cpu/host/cache.h"

#include "cpu/host/sysfs.h"

#define MAX_CACHES 8
#define UNKNOWN_CACHE_BYTES (64 << 20) /* errs towards evicting too much */

static int64_t read_cache_file(int cpu, int index, const char *name)
{
    return ks_sysfs_number(
        ks_sysfs_read("devices/system/cpu/cpu%d/cache/index%d/%s", cpu, index, name));
}

/* A cache goes by the first of the CPUs that share it. */
static int64_t least_shared_bytes(const ks_cpus *cpus, int index)
{
    int users[KS_MAX_CPUS] = {0};
    for (int i = 0; i < cpus->count; i++) {
        int64_t name = read_cache_file(cpus->ids[i], index, "shared_cpu_list");
        if (name >= 0 && name < KS_MAX_CPUS)
            users[name]++;
    }
    int64_t most = 0;
    for (int name = 0; name < KS_MAX_CPUS; name++) {
        int64_t bytes = users[name] ? read_cache_file(name, index, "size") * 1024 / users[name] : 0;
        most = bytes > most ? bytes : most;
    }
    return most;
}

int64_t ks_cache_bytes_per_core(const ks_cpus *cpus)
{
    int64_t bytes = 0;
    for (int index = 0; index < MAX_CACHES; index++)
        bytes += least_shared_bytes(cpus, index);
    return bytes ? bytes : UNKNOWN_CACHE_BYTES / cpus->count;
}

bool ks_outgrows_cache(double bytes)
{
    const ks_cpus *cpus = ks_pool_find_cores();
    return bytes > (double)ks_cache_bytes_per_core(cpus) * cpus->count;
}
