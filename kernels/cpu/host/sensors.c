#include "cpu/host/sensors.h"

#include "cpu/host/sysfs.h"

#define MAX_PACKAGES 64
#define PACKAGE_PREFIX "package-"

static int64_t read_topology_file(int cpu, const char *name)
{
    return ks_sysfs_number(ks_sysfs_read("devices/system/cpu/cpu%d/topology/%s", cpu, name));
}

static uint64_t package_bit(int64_t package)
{
    return package >= 0 && package < MAX_PACKAGES ? 1ULL << package : 0;
}

/* The packages that `cpus` lie in, or none unless they include a thread of each of their cores.
 * A core goes by its first thread. */
static uint64_t whole_packages(const ks_cpus *cpus)
{
    bool owned[KS_MAX_CPUS] = {false};
    uint64_t packages = 0;
    for (int i = 0; i < cpus->count; i++) {
        int64_t core = read_topology_file(cpus->ids[i], "thread_siblings_list");
        uint64_t package = package_bit(read_topology_file(cpus->ids[i], "physical_package_id"));
        if (core < 0 || core >= KS_MAX_CPUS || !package)
            return 0;
        owned[core] = true;
        packages |= package;
    }
    for (int cpu = 0; cpu < KS_MAX_CPUS; cpu++)
        if (!owned[cpu] && packages & package_bit(read_topology_file(cpu, "physical_package_id")) &&
            read_topology_file(cpu, "thread_siblings_list") == cpu)
            return 0;
    return packages;
}

static ks_sysfs_text zone_file(int zone, const char *name)
{
    return ks_sysfs_read("class/powercap/intel-rapl:%d/%s", zone, name);
}

/* AMD's zones have Intel's name too. A package of several dies has a zone for each. */
static void find_zones(ks_rapl *rapl, const ks_cpus *cpus)
{
    if (ks_sysfs_number(zone_file(0, "energy_uj")) < 0)
        return;
    uint64_t wanted = whole_packages(cpus), found = 0;
    for (int zone = 0; zone < KS_MAX_ZONES; zone++) {
        ks_sysfs_text name = zone_file(zone, "name");
        if (strncmp(name.text, PACKAGE_PREFIX, strlen(PACKAGE_PREFIX)) != 0)
            continue;
        uint64_t package = package_bit(strtoll(name.text + strlen(PACKAGE_PREFIX), NULL, 10));
        if (!(wanted & package))
            continue;
        found |= package;
        rapl->zones[rapl->zone_count].number = zone;
        rapl->zones[rapl->zone_count].range_uj =
            ks_sysfs_number(zone_file(zone, "max_energy_range_uj"));
        rapl->zones[rapl->zone_count++].last_uj = -1;
    }
    if (found != wanted)
        rapl->zone_count = 0;
}

double ks_rapl_energy_j(ks_rapl *rapl, const ks_cpus *cpus)
{
    if (!rapl->searched)
        find_zones(rapl, cpus);
    rapl->searched = true;
    for (int i = 0; i < rapl->zone_count; i++) {
        int64_t now_uj = ks_sysfs_number(zone_file(rapl->zones[i].number, "energy_uj"));
        int64_t last_uj = rapl->zones[i].last_uj, range_uj = rapl->zones[i].range_uj;
        if (now_uj < 0 || range_uj < 0)
            return NAN;
        if (last_uj >= 0)
            rapl->total_uj += now_uj - last_uj + (now_uj < last_uj ? range_uj : 0);
        rapl->zones[i].last_uj = now_uj;
    }
    return rapl->zone_count ? rapl->total_uj * 1e-6 : NAN;
}

double ks_clock_mhz(const ks_cpus *cpus)
{
    int64_t khz = ks_sysfs_number(
        ks_sysfs_read("devices/system/cpu/cpu%d/cpufreq/scaling_cur_freq", cpus->ids[0]));
    return khz > 0 ? khz * 1e-3 : NAN;
}
