#include "placement/host_limits.h"

#include <math.h>

#include "placement/bitmap.h"
#include "placement/host_files.h"

#define USABLE_MEMORY 0.85 /* the rest is for libraries, page tables and the ranks themselves */
#define NODES "/sys/devices/system/node"

static const char *root(void)
{
    const char *path = g_getenv("HWLOC_FSROOT");
    return path ? path : "";
}

/* 0 for "max", and for a file that is not there. */
static double read_number(const char *folder, const char *name)
{
    g_autofree char *text = ks_read_host_file(NULL, "%s/%s", folder, name);
    return g_ascii_strtod(text, NULL);
}

/* What one control group's folder sets, under version 1 or 2; not positive if nothing. */
typedef double (*ReadLimit)(const char *folder);

static double read_memory_bytes(const char *folder)
{
    return read_number(folder, "memory.max") + read_number(folder, "memory.limit_in_bytes");
}

static double read_quota_cpus(const char *folder)
{
    g_autofree char *both = ks_read_host_file(NULL, "%s/cpu.max", folder);
    double quota_us = g_ascii_strtod(both, NULL) + read_number(folder, "cpu.cfs_quota_us");
    double period_us = ks_number_after(both, " ") + read_number(folder, "cpu.cfs_period_us");
    return period_us > 0 ? quota_us / period_us : 0;
}

/* The tightest on the way up from this process's control group, or infinity. A container may see
 * only the top of that way. */
static double cgroup_limit(const char *controller, ReadLimit read_limit)
{
    double tightest = INFINITY;
    g_autofree char *groups = ks_read_host_file(NULL, "%s/proc/self/cgroup", root());
    g_auto(GStrv) lines = g_strsplit(groups, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, ":", 3); /* number, controllers, path */
        if (g_strv_length(fields) < 3)
            continue;
        g_auto(GStrv) controllers = g_strsplit(fields[1], ",", -1); /* none under version 2 */
        if (*controllers && !g_strv_contains((const char **)controllers, controller))
            continue;
        for (char *path = fields[2], *end = path + strlen(path); end; end = strrchr(path, '/')) {
            *end = '\0';
            g_autofree char *folder = g_strdup_printf("%s/sys/fs/cgroup/%s%s", root(),
                                                      *controllers ? controller : "", path);
            double limit = read_limit(folder);
            tightest = limit > 0 ? MIN(tightest, limit) : tightest;
        }
    }
    return tightest;
}

double ks_host_quota_cpus(void)
{
    double cpus = cgroup_limit("cpu", read_quota_cpus);
    return isinf(cpus) ? 0 : cpus;
}

/* None where no node has both, since the CPUs then have no other memory. */
static hwloc_bitmap_t cpuless_nodes(void)
{
    g_autofree char *memory = ks_read_host_file(NULL, "%s" NODES "/has_memory", root()),
                    *cpus = ks_read_host_file(NULL, "%s" NODES "/has_cpu", root());
    hwloc_bitmap_t nodes = ks_bitmap_parse(g_strstrip(memory));
    g_auto(KsBitmap) with_cpus = ks_bitmap_parse(g_strstrip(cpus));
    if (!hwloc_bitmap_intersects(nodes, with_cpus))
        hwloc_bitmap_zero(nodes);
    hwloc_bitmap_andnot(nodes, nodes, with_cpus);
    return nodes;
}

void ks_host_drop_cpuless_memory(hwloc_topology_t topology)
{
    g_auto(KsBitmap) kept = cpuless_nodes();
    if (hwloc_bitmap_iszero(kept))
        return;
    hwloc_bitmap_not(kept, kept);
    hwloc_topology_restrict(topology, kept, HWLOC_RESTRICT_FLAG_BYNODESET);
}

/* MemAvailable counts the free pages and the file cache of every node. */
int64_t ks_host_memory_bytes(void)
{
    g_autofree char *meminfo = ks_read_host_file(NULL, "%s/proc/meminfo", root());
    int64_t available_kib = ks_number_after(meminfo, "MemAvailable:");
    g_auto(KsBitmap) cpuless = cpuless_nodes();
    for (int node = -1; (node = hwloc_bitmap_next(cpuless, node)) >= 0;) {
        g_autofree char *own = ks_read_host_file(NULL, "%s" NODES "/node%d/meminfo", root(), node);
        available_kib -= ks_number_after(own, "MemFree:") + ks_number_after(own, "Active(file):") +
                         ks_number_after(own, "Inactive(file):");
    }
    return (int64_t)(USABLE_MEMORY * fmin(1024.0 * MAX(available_kib, 1),
                                          cgroup_limit("memory", read_memory_bytes)));
}
