#include "placement/machine.h"

#include <unistd.h>

#include "placement/bitmap.h"
#include "placement/host_files.h"

static const char *host;

static pid_t parent_of(pid_t pid)
{
    g_autofree char *status = ks_read_host_file(NULL, "/proc/%d/status", pid);
    return (pid_t)ks_number_after(status, "PPid:");
}

/* Slurm names the process that it gave its variables to. If that is no ancestor of this one, they
 * were copied here, as Hydra does over ssh. */
static gboolean has_copied_slurm_variables(void)
{
    const char *task = g_getenv("SLURM_TASK_PID");
    pid_t pid = getpid();
    while (task && pid > 0 && pid != atoi(task))
        pid = parent_of(pid);
    return pid == 0;
}

const char *ks_machine_host(void)
{
    const char *name = g_getenv("SLURMD_NODENAME");
    if (!host)
        host = ks_intern(name && !has_copied_slurm_variables() ? name : g_get_host_name());
    return host;
}

void ks_machine_ignore_slurm_name(void)
{
    host = ks_intern(g_get_host_name());
}

const char *ks_machine_id(void)
{
    g_autofree char *boot = ks_read_host_file(NULL, "/proc/sys/kernel/random/boot_id");
    return ks_intern_printf("%s %s", ks_machine_host(), boot);
}

/* The nearest ancestor that is not a wrapper around this rank: mpirun, or its daemon. */
static pid_t find_launcher(void)
{
    const char *rank_variable =
        g_getenv("OMPI_COMM_WORLD_RANK") ? "OMPI_COMM_WORLD_RANK=" : "MPI_LOCALRANKID=";
    pid_t pid = getppid();
    for (;;) {
        gsize size = 0;
        g_autofree char *environment = ks_read_host_file(&size, "/proc/%d/environ", pid);
        if (!memmem(environment, size, rank_variable, strlen(rank_variable)))
            return pid;
        pid = parent_of(pid);
    }
}

/* Mapping by node or slot only counts ranks; by anything smaller, or with PE=, it places them. */
static gboolean mapping_binds(const char *policy)
{
    return policy && !g_regex_match_simple("^(ppr:\\d+:)?(node|slot)?(:(?!pe)[^:]*)*$", policy,
                                           G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static gboolean matches(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}

static gboolean environment_binds(void)
{
    static const char binding[] =
        "^(OMPI_MCA_(hwloc_base_(binding_policy|cpu_set|cpu_list)|orte_rankfile|"
        "rmaps_(rank_file_path|base_cpus_per_rank))|"
        "PRTE_MCA_(bind_?to|hwloc_default_(binding_policy|cpu_list))|"
        "I_MPI_PIN_(DOMAIN|CELL|ORDER|PROCS|PROCESSOR_(EXCLUDE_)?LIST))$";
    static const char mapping[] =
        "^(OMPI_MCA_rmaps_base_mapping_policy|PRTE_MCA_(map_?by|rmaps_default_mapping_policy))$";
    g_auto(GStrv) names = g_listenv();
    gboolean binds = FALSE;
    for (char **name = names; *name; name++)
        if (strstr(*name, "_MCA_") || g_str_has_prefix(*name, "I_MPI_"))
            binds |= matches(binding, *name) ||
                     (matches(mapping, *name) && mapping_binds(g_getenv(*name)));
    return binds;
}

/* A word without dashes is a parameter, as in --prtemca bindto core. */
static gboolean command_binds(pid_t pid)
{
    gsize size = 0;
    g_autofree char *words = ks_read_host_file(&size, "/proc/%d/cmdline", pid);
    gboolean binds = FALSE;
    for (const char *word = words, *next; word < words + size; word = next) {
        next = word + strlen(word) + 1;
        const char *value = strchr(word, '=') ? strchr(word, '=') + 1 : next;
        binds |= matches("^(--?(bind-?to|binding|cpu-?set|cpu-?list|rankfile)|bind_?to$)", word) ||
                 (matches("^-{0,2}map[-_]?by(=|$)", word) && value < words + size &&
                  mapping_binds(value));
    }
    return binds;
}

/* Open MPI 4 passes its options on in the environment. 5 shows them only on mpirun's command line,
 * and so does Intel MPI, whose mpiexec is the parent of the ranks' launcher. */
gboolean ks_machine_binding_was_asked_for(void)
{
    pid_t launcher = find_launcher();
    return environment_binds() || command_binds(launcher) ||
           (g_getenv("I_MPI_PIN_INFO") && command_binds(parent_of(launcher)));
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
 * Intel MPI divides the node among its ranks, and tells each its part. Anything else was set by a
 * wrapper such as taskset, and is kept. */
static gboolean is_default_binding(hwloc_topology_t topology, hwloc_const_bitmap_t cpus)
{
    const char *local_rank = g_getenv("OMPI_COMM_WORLD_LOCAL_RANK"),
               *part = g_getenv("I_MPI_PIN_INFO");
    if (!local_rank) {
        g_auto(KsBitmap) pinned = ks_bitmap_parse(part ? part : "");
        return hwloc_bitmap_isequal(pinned, cpus);
    }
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
    g_autofree char *list = ks_read_host_file(NULL, "/sys/bus/pci/devices/%s/local_cpulist", pci);
    return ks_intern(g_strstrip(list));
}
