#include "placement/machine.h"

#include <unistd.h>

#include "placement/bitmap.h"

#define USABLE_MEMORY 0.85 /* the rest is for libraries, page tables and the ranks themselves */

const char *ks_machine_host(void)
{
    const char *name = g_getenv("SLURMD_NODENAME");
    return ks_intern(name ? name : g_get_host_name());
}

/* An empty text if it cannot be read. */
G_GNUC_PRINTF(2, 3) static char *read_file(gsize *size, const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    g_autofree char *path = g_strdup_vprintf(path_format, arguments);
    va_end(arguments);
    char *text = NULL;
    return g_file_get_contents(path, &text, size, NULL) ? text : g_strdup("");
}

const char *ks_machine_id(void)
{
    g_autofree char *boot = read_file(NULL, "/proc/sys/kernel/random/boot_id");
    return ks_intern_printf("%s %s", ks_machine_host(), boot);
}

static int64_t number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found ? g_ascii_strtoll(found + strlen(label), NULL, 10) : 0;
}

/* The nearest ancestor that is not a wrapper around this rank: mpirun, or its daemon. */
static pid_t find_launcher(void)
{
    static const char rank_variable[] = "OMPI_COMM_WORLD_RANK=";
    pid_t pid = getppid();
    for (;;) {
        gsize size = 0;
        g_autofree char *environment = read_file(&size, "/proc/%d/environ", pid);
        if (!memmem(environment, size, rank_variable, strlen(rank_variable)))
            return pid;
        g_autofree char *status = read_file(NULL, "/proc/%d/status", pid);
        pid = (pid_t)number_after(status, "PPid:");
    }
}

/* Mapping by node or slot only counts ranks; by anything smaller, or with PE=, it places them. */
static gboolean mapping_binds(const char *policy)
{
    return policy && !g_regex_match_simple("^(ppr:\\d+:)?(node|slot)(:(?!pe)[^:]*)*$", policy,
                                           G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

/* Open MPI 4 passes its options on in the environment. 5 shows them only on mpirun's command line.
 */
gboolean ks_machine_binding_was_asked_for(void)
{
    static const char *const variables[] = {
        "OMPI_MCA_hwloc_base_binding_policy",    "OMPI_MCA_hwloc_base_cpu_set",
        "OMPI_MCA_hwloc_base_cpu_list",          "OMPI_MCA_orte_rankfile",
        "OMPI_MCA_rmaps_rank_file_path",         "OMPI_MCA_rmaps_base_cpus_per_rank",
        "PRTE_MCA_hwloc_default_binding_policy", "PRTE_MCA_hwloc_default_cpu_list",
    };
    gboolean asked = mapping_binds(g_getenv("OMPI_MCA_rmaps_base_mapping_policy")) ||
                     mapping_binds(g_getenv("PRTE_MCA_rmaps_default_mapping_policy"));
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
        asked |= g_getenv(variables[i]) != NULL;
    gsize size = 0;
    g_autofree char *words = read_file(&size, "/proc/%d/cmdline", find_launcher());
    for (const char *word = words, *next; word < words + size; word = next) {
        next = word + strlen(word) + 1;
        asked |= g_regex_match_simple("^--?(bind-?to|cpu-?set|cpu-?list|rankfile)", word,
                                      G_REGEX_RAW, 0) ||
                 (g_regex_match_simple("^--?map-?by$", word, G_REGEX_RAW, 0) &&
                  next < words + size && mapping_binds(next));
    }
    return asked;
}

static gboolean is_whole(hwloc_topology_t topology, hwloc_obj_type_t type,
                         hwloc_const_bitmap_t cpus)
{
    for (hwloc_obj_t object = NULL; (object = hwloc_get_next_obj_by_type(topology, type, object));)
        if (hwloc_bitmap_isequal(object->cpuset, cpus))
            return TRUE;
    return FALSE;
}

/* Left alone, Open MPI gives a rank the core of its own number, or a whole socket or NUMA node.
 * Anything else was set by a wrapper such as taskset, and is kept. */
static gboolean is_default_binding(hwloc_topology_t topology, hwloc_const_bitmap_t cpus)
{
    const char *local_rank = g_getenv("OMPI_COMM_WORLD_LOCAL_RANK");
    if (!local_rank)
        return FALSE;
    hwloc_obj_t core = hwloc_get_obj_by_type(topology, HWLOC_OBJ_CORE, atoi(local_rank));
    if (core && hwloc_bitmap_isequal(core->cpuset, cpus))
        return TRUE;
    return is_whole(topology, HWLOC_OBJ_PACKAGE, cpus) ||
           is_whole(topology, HWLOC_OBJ_NUMANODE, cpus);
}

hwloc_bitmap_t ks_machine_cpus(hwloc_topology_t topology)
{
    hwloc_const_bitmap_t all = hwloc_topology_get_allowed_cpuset(topology);
    hwloc_bitmap_t cpus = hwloc_bitmap_dup(all);
    hwloc_get_cpubind(topology, cpus, HWLOC_CPUBIND_THREAD);
    hwloc_bitmap_and(cpus, cpus, all);
    return cpus;
}

void ks_machine_widen(hwloc_topology_t topology, hwloc_bitmap_t cpus)
{
    hwloc_const_bitmap_t all = hwloc_topology_get_allowed_cpuset(topology);
    if (is_default_binding(topology, cpus) &&
        hwloc_get_proc_cpubind(topology, find_launcher(), cpus, HWLOC_CPUBIND_THREAD) != 0)
        hwloc_bitmap_copy(cpus, all);
    hwloc_bitmap_and(cpus, cpus, all);
}

const char *ks_machine_cpus_near(const char *pci)
{
    g_autofree char *list = read_file(NULL, "/sys/bus/pci/devices/%s/local_cpulist", pci);
    return ks_intern(g_strstrip(list));
}

/* The tightest limit on the way up from a control group; `file` differs between versions 1 and 2.
 */
static int64_t cgroup_limit_bytes(const char *root, const char *group, const char *file)
{
    int64_t tightest = INT64_MAX;
    g_autofree char *path = g_strdup(group);
    for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
        *end = '\0';
        g_autofree char *text = read_file(NULL, "%s%s/%s", root, path, file);
        int64_t limit = g_ascii_strtoll(text, NULL, 10);
        if (limit > 0)
            tightest = MIN(tightest, limit);
    }
    return tightest;
}

int64_t ks_machine_memory_bytes(void)
{
    g_autofree char *meminfo = read_file(NULL, "/proc/meminfo");
    int64_t bytes = number_after(meminfo, "MemAvailable:") * 1024;
    g_autofree char *groups = read_file(NULL, "/proc/self/cgroup");
    g_auto(GStrv) lines = g_strsplit(groups, "\n", -1);
    for (char **line = lines; *line; line++) {
        const char *v1 = strstr(*line, ":memory:");
        if (v1)
            bytes = MIN(bytes, cgroup_limit_bytes("/sys/fs/cgroup/memory", v1 + strlen(":memory:"),
                                                  "memory.limit_in_bytes"));
        else if (g_str_has_prefix(*line, "0::"))
            bytes = MIN(bytes,
                        cgroup_limit_bytes("/sys/fs/cgroup", *line + strlen("0::"), "memory.max"));
    }
    return (int64_t)(USABLE_MEMORY * bytes);
}
