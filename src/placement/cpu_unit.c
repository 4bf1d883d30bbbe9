#include "placement/cpu_unit.h"

#include "placement/bitmap.h"

/* Where a virtual machine hides its sockets or cores, the nearest level stands in. A memory-only
 * NUMA node, such as HBM, repeats its neighbour's CPUs and is no unit. */
GPtrArray *ks_cpu_units(hwloc_topology_t topology, KsCpuUnit unit)
{
    int depth = unit == KS_UNIT_NODE   ? 0
                : unit == KS_UNIT_NUMA ? HWLOC_TYPE_DEPTH_NUMANODE
                : unit == KS_UNIT_CORE ? hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE)
                                       : hwloc_get_type_or_above_depth(topology, HWLOC_OBJ_PACKAGE);
    GPtrArray *units = g_ptr_array_new();
    g_auto(KsBitmap) covered = hwloc_bitmap_alloc();
    for (hwloc_obj_t object = NULL;
         (object = hwloc_get_next_obj_by_depth(topology, depth, object));) {
        if (!hwloc_bitmap_iszero(object->cpuset) &&
            !hwloc_bitmap_intersects(object->cpuset, covered)) {
            hwloc_bitmap_or(covered, covered, object->cpuset);
            g_ptr_array_add(units, object);
        }
    }
    return units;
}

/* Linux gives an Arm CPU no name, only the numbers of its designer and its core. */
static const char *arm_name(const char *implementer, const char *part)
{
    static const char *const cores[][2] = {{"0xd0c", "N1"}, {"0xd49", "N2"}, {"0xd8e", "N3"},
                                           {"0xd40", "V1"}, {"0xd4f", "V2"}, {"0xd84", "V3"}};
    for (size_t i = 0; g_str_equal(implementer, "0x41") && i < G_N_ELEMENTS(cores); i++)
        if (g_str_equal(part, cores[i][0]))
            return ks_intern_printf("Arm Neoverse %s", cores[i][1]);
    return ks_intern_printf("Arm implementer %s part %s", implementer, part);
}

static const char *processor_name(hwloc_topology_t topology, hwloc_const_bitmap_t cpus)
{
    hwloc_obj_t object = hwloc_get_pu_obj_by_os_index(topology, hwloc_bitmap_first(cpus));
    for (; object; object = object->parent) {
        const char *implementer = hwloc_obj_get_info_by_name(object, "CPUImplementer"),
                   *part = hwloc_obj_get_info_by_name(object, "CPUPart"),
                   *name = hwloc_obj_get_info_by_name(object, "CPUModel");
        if (implementer && part)
            return arm_name(implementer, part);
        if (name) {
            g_autofree char *stripped = g_strstrip(g_strdup(name));
            return ks_intern(stripped);
        }
    }
    const char *architecture =
        hwloc_obj_get_info_by_name(hwloc_get_root_obj(topology), "Architecture");
    return architecture ? architecture : "CPU";
}

static double highest_clock_mhz(hwloc_topology_t topology, hwloc_const_bitmap_t cpus)
{
    int kind = hwloc_cpukinds_get_by_cpuset(topology, cpus, 0);
    unsigned count = 0;
    struct hwloc_info_s *infos = NULL;
    if (kind >= 0 && hwloc_cpukinds_get_info(topology, kind, NULL, NULL, &count, &infos, 0) == 0)
        for (unsigned i = 0; i < count; i++)
            if (g_str_equal(infos[i].name, "FrequencyMaxMHz"))
                return g_ascii_strtod(infos[i].value, NULL);
    return NAN;
}

static int64_t local_memory_bytes(hwloc_topology_t topology, hwloc_const_bitmap_t cpus)
{
    int64_t bytes = 0;
    for (hwloc_obj_t node = NULL;
         (node = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_NUMANODE, node));)
        if (hwloc_bitmap_intersects(node->cpuset, cpus))
            bytes += (int64_t)node->attr->numanode.local_memory;
    return bytes;
}

KsDevice ks_cpu_device(hwloc_topology_t topology, hwloc_obj_t unit, hwloc_const_bitmap_t cpus,
                       const char *host)
{
    g_auto(KsBitmap) own = hwloc_bitmap_dup(cpus);
    hwloc_bitmap_and(own, own, unit->cpuset);
    hwloc_bitmap_singlify_per_core(topology, own, 0);
    const char *kernel = hwloc_obj_get_info_by_name(hwloc_get_root_obj(topology), "OSRelease");

    g_autofree KsDevice *device = ks_record_new(&ks_device_schema);
    device->host = host;
    device->backend = KS_HOST_BACKEND;
    device->cores = hwloc_bitmap_weight(own);
    device->model = ks_intern_printf("%s (%d core%s)", processor_name(topology, own),
                                     (int)device->cores, device->cores == 1 ? "" : "s");
    device->cpus = ks_bitmap_text(own);
    device->uuid = ks_intern_printf("%s:%s", host, device->cpus);
    device->memory_bytes = local_memory_bytes(topology, own);
    device->clock_mhz = highest_clock_mhz(topology, own);
    device->driver = kernel ? ks_intern_printf("Linux %s", kernel) : "";
    return *device;
}
