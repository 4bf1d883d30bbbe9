/* This process as a rank of an MPI job, from its start to its common exit. */
#pragma once

#include <hwloc.h>

#include "cluster/messages.h"
#include "executor/deadline.h"

/* Any other MPI is taken to launch as MPICH does, from which Cray's and Intel's derive. */
#ifdef OPEN_MPI
#define KS_IS_OPEN_MPI TRUE
#else
#define KS_IS_OPEN_MPI FALSE
#endif

/* A rank, as rank 0 knows it. */
typedef struct {
    const char *host;
    int pid;
    KsDeadline deadline; /* for its next message */
    const char *lost;    /* a sentence, once it has been given up */
    gboolean has_ended;
} KsPeer;

typedef struct {
    int rank, ranks;
    hwloc_topology_t topology;
    hwloc_bitmap_t cpus; /* that this rank may use */
    KsMessages *messages;
    double silence_s; /* after which rank 0 gives a rank up */
    /* On rank 0 */
    KsPeer *peers;
    gboolean has_lost; /* any, so the job cannot end in order */

    /* On the others */
    double reported_at_s;
    gboolean has_told_stop;
} KsJob;

/* Whether this is the process that speaks for the launch; it can be asked before MPI starts. */
gboolean ks_job_is_first(void);

/* Whether srun started the ranks, and not an mpirun inside a Slurm job. */
gboolean ks_job_is_under_srun(void);

/* Starts MPI. A launcher that would make several copies of rank 0 is bad input. */
KsJob *ks_job_start(double silence_s, GError **error);

/* Ends MPI and frees the job. If a rank was lost, it ends the whole job with `code` instead. */
void ks_job_end(KsJob *job, int code);

/* Ends the whole job with `code`, from any thread. */
G_GNUC_NORETURN void ks_job_abort(int code);
