#include "cluster/job.h"

#include <unistd.h>

#include "cluster/stop.h"
#include "model/fault.h"
#include "model/value.h"
#include "placement/host_limits.h"
#include "placement/machine.h"

#define ABORT_WAIT_S 10
#define HOST_NAME_BYTES 256

static int env_number(const char *name, int fallback)
{
    const char *text = g_getenv(name);
    return text ? atoi(text) : fallback;
}

gboolean ks_job_is_first(void)
{
    return env_number("PMIX_RANK", env_number("PMI_RANK", env_number("SLURM_PROCID", 0))) == 0;
}

gboolean ks_job_is_under_srun(void)
{
    return g_getenv("SLURM_STEP_ID") && !g_getenv("OMPI_COMM_WORLD_SIZE") &&
           !g_getenv("MPI_LOCALNRANKS");
}

/* Open MPI learns its rank through PMIx alone. Without it a rank needs no daemon and no network,
 * whose search takes 0.2 s. It must not be taken for part of a Slurm step, or MPI_Init would abort.
 */
static void start_mpi(void)
{
    gboolean is_alone = KS_IS_OPEN_MPI && !g_getenv("PMIX_RANK");
    gboolean sets_pml = is_alone && !g_getenv("OMPI_MCA_pml");
    if (is_alone) {
        g_setenv("OMPI_MCA_ess_singleton_isolated", "1", FALSE);
        g_setenv("OMPI_MCA_pml", "ob1", FALSE);
        g_unsetenv("SLURM_NODELIST");
    }
    MPI_Init(NULL, NULL); /* for one thread: locks would double a short message's time */
    if (sets_pml)
        g_unsetenv("OMPI_MCA_pml"); /* the results file records the user's alone */
}

/* The innermost launcher counts: mpirun may be running inside a Slurm step. */
static int count_launched(void)
{
    return env_number("OMPI_COMM_WORLD_SIZE",
                      env_number("PMI_SIZE", env_number("SLURM_STEP_NUM_TASKS", 1)));
}

static gboolean check_world(int launched, GError **error)
{
    int ranks = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks > 1 || launched <= 1)
        return TRUE;
    return ks_refuse(error,
                     "the launcher started %d tasks that cannot find each other, since it does not "
                     "suit the MPI that ksweep was built with; launch with %s",
                     launched,
                     KS_IS_OPEN_MPI ? "Open MPI's mpirun, or `srun --mpi=pmix`"
                                    : "that MPI's mpiexec, or `srun --mpi=pmi2` (for a batch "
                                      "script, export SLURM_MPI_TYPE=pmi2)");
}

/* A launcher that copies its environment to every host gives them all one name of Slurm's. */
static void tell_hosts_apart(void)
{
    struct {
        char node[HOST_NAME_BYTES], host[HOST_NAME_BYTES];
    } own = {0}, first;
    g_strlcpy(own.node, ks_machine_host(), sizeof own.node);
    g_strlcpy(own.host, g_get_host_name(), sizeof own.host);
    first = own;
    MPI_Bcast(&first, sizeof first, MPI_CHAR, 0, MPI_COMM_WORLD);
    int is_copied = g_str_equal(own.node, first.node) && !g_str_equal(own.host, first.host);
    MPI_Allreduce(MPI_IN_PLACE, &is_copied, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
    if (is_copied)
        ks_machine_ignore_slurm_name();
}

/* Before anything that can hang, so that rank 0 can always name a host. */
static void gather_peers(KsJob *job)
{
    struct {
        char host[HOST_NAME_BYTES];
        pid_t pid;
    } own = {.pid = getpid()};
    g_strlcpy(own.host, ks_machine_host(), sizeof own.host);
    int count = job->rank == 0 ? job->ranks : 0;
    g_autofree __typeof__(own) *all = g_malloc_n(count, sizeof own);
    MPI_Gather(&own, sizeof own, MPI_BYTE, all, sizeof own, MPI_BYTE, 0, MPI_COMM_WORLD);
    job->peers = g_new(KsPeer, count);
    for (int rank = 0; rank < count; rank++)
        job->peers[rank] =
            (KsPeer){ks_intern(all[rank].host), all[rank].pid, ks_deadline_in(job->silence_s)};
}

KsJob *ks_job_start(double silence_s, GError **error)
{
    int launched = count_launched(); /* a lone MPI_Init may set those variables itself */
    ks_stop_defer();                 /* so that they never interrupt MPI's start, or its threads */
    KsJob *job = g_new0(KsJob, 1);
    hwloc_topology_init(&job->topology);
    hwloc_topology_load(job->topology);
    ks_host_drop_cpuless_memory(job->topology);
    job->cpus = ks_machine_cpus(job->topology);

    start_mpi();
    job->messages = ks_messages_new();
    if (!check_world(launched, error)) {
        ks_job_end(job, 0);
        return NULL;
    }
    ks_stop_listen();
    MPI_Comm_rank(MPI_COMM_WORLD, &job->rank);
    MPI_Comm_size(MPI_COMM_WORLD, &job->ranks);
    job->silence_s = silence_s;
    tell_hosts_apart();
    gather_peers(job);

    int asked_for = ks_machine_binding_was_asked_for();
    MPI_Allreduce(MPI_IN_PLACE, &asked_for, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
    if (!asked_for)
        ks_machine_widen(job->topology, job->cpus);
    hwloc_set_cpubind(job->topology, job->cpus, HWLOC_CPUBIND_THREAD);
    return job;
}

void ks_job_abort(int code)
{
    fflush(NULL);
    alarm(ABORT_WAIT_S);
    MPI_Abort(MPI_COMM_WORLD, code);
    _exit(code);
}

/* MPI_Finalize would wait for a lost rank for ever. */
void ks_job_end(KsJob *job, int code)
{
    if (job->has_lost)
        ks_job_abort(code);
    fflush(NULL);
    MPI_Finalize();
    ks_messages_free(job->messages);
    hwloc_bitmap_free(job->cpus);
    hwloc_topology_destroy(job->topology);
    g_free(job->peers);
    g_free(job);
}
