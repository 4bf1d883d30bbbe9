#include "cluster/job.h"

#include <unistd.h>

#include "cluster/machine.h"
#include "cluster/stop.h"
#include "model/clock.h"
#include "model/fault.h"
#include "model/value.h"

#define ABORT_WAIT_S 10

static int env_number(const char *name, int fallback)
{
    const char *text = g_getenv(name);
    return text ? atoi(text) : fallback;
}

gboolean ks_job_is_first(void)
{
    return env_number("PMIX_RANK", env_number("PMI_RANK", env_number("SLURM_PROCID", 0))) == 0;
}

/* Open MPI learns its rank through PMIx alone. */
static gboolean check_launcher(GError **error)
{
    if (g_getenv("PMIX_RANK"))
        return TRUE;
    int tasks = env_number("SLURM_STEP_NUM_TASKS", 1);
    if (tasks > 1)
        return ks_refuse(error,
                         "srun started %d tasks without PMIx, so they cannot find each "
                         "other; launch with `srun --mpi=pmix`",
                         tasks);
    if (env_number("PMI_SIZE", 1) > 1)
        return ks_refuse(error,
                         "this launcher belongs to another MPI, and every task would be rank "
                         "0; launch with Open MPI's mpirun, or `srun --mpi=pmix`");
    /* A lone rank needs no daemon, and must not be taken for part of a Slurm step. */
    g_setenv("OMPI_MCA_ess_singleton_isolated", "1", FALSE);
    g_unsetenv("SLURM_NODELIST");
    return TRUE;
}

KsJob *ks_job_start(double silence_s, GError **error)
{
    if (!check_launcher(error))
        return NULL;
    ks_stop_defer(); /* so that they never interrupt MPI's start, or its threads */
    KsJob *job = g_new0(KsJob, 1);
    hwloc_topology_init(&job->topology);
    hwloc_topology_load(job->topology);
    job->cpus = ks_machine_cpus(job->topology);

    int threading = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &threading);
    ks_stop_listen();
    MPI_Comm_rank(MPI_COMM_WORLD, &job->rank);
    MPI_Comm_size(MPI_COMM_WORLD, &job->ranks);
    job->mail = ks_mail_new();
    job->silence_s = silence_s;

    int asked_for = ks_machine_binding_was_asked_for();
    MPI_Allreduce(MPI_IN_PLACE, &asked_for, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
    if (!asked_for)
        ks_machine_widen(job->topology, job->cpus);
    hwloc_set_cpubind(job->topology, job->cpus, HWLOC_CPUBIND_THREAD);
    return job;
}

gboolean ks_job_agree(KsJob *job, GError **error)
{
    int failed_rank = *error ? job->rank : G_MAXINT;
    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, &failed_rank, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD, &request);
    ks_mpi_wait(&request);
    if (failed_rank == G_MAXINT)
        return TRUE;
    const char *text =
        *error ? ks_intern_printf("on %s: %s", ks_machine_host(), (*error)->message) : "";
    g_autoptr(GPtrArray) texts = ks_mpi_gather(MPI_COMM_WORLD, g_variant_new_string(text), FALSE);
    if (job->rank == 0 && failed_rank != 0)
        ks_refuse(error, "%s", g_variant_get_string(texts->pdata[failed_rank], NULL));
    return FALSE;
}

void ks_job_release(KsJob *job, int code)
{
    if (job->has_lost)
        return;
    for (int rank = 1; rank < job->ranks; rank++)
        ks_mail_send(job->mail, rank, KS_MAIL_RELEASE, g_variant_new_int32(code));
    double deadline_s = ks_now_s() + job->silence_s;
    int waiting = job->ranks - 1;
    while (waiting > 0 && ks_now_s() < deadline_s) {
        g_autoptr(KsLetter) letter = ks_mail_poll(job->mail);
        if (letter)
            waiting -= letter->kind == KS_MAIL_BYE;
        else
            ks_sleep_s(ks_mail_pause_s(job->mail, 10e-3));
    }
    job->has_lost = waiting > 0;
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
    ks_mail_free(job->mail);
    hwloc_bitmap_free(job->cpus);
    hwloc_topology_destroy(job->topology);
    g_free(job);
}
