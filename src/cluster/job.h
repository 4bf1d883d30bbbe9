/* This process as a rank of an MPI job, from its start to its common exit. */
#pragma once

#include <hwloc.h>

#include "cluster/mail.h"

typedef struct {
    int rank, ranks;
    hwloc_topology_t topology;
    hwloc_bitmap_t cpus; /* that this rank may use */
    KsMail *mail;
    double silence_s;  /* after which rank 0 gives a rank up */
    gboolean has_lost; /* on rank 0: it has, so the job cannot end in order */
} KsJob;

/* Whether this is the process that speaks for the launch; it can be asked before MPI starts. */
gboolean ks_job_is_first(void);

/* Starts MPI. A launcher that would make several copies of rank 0 is bad input. */
KsJob *ks_job_start(double silence_s, GError **error);

/* All ranks call this. If any has an error, all return FALSE, and rank 0's `error` is one. */
gboolean ks_job_agree(KsJob *job, GError **error);

/* On rank 0: has the other ranks, which must be serving, exit with `code`. */
void ks_job_release(KsJob *job, int code);

/* Ends MPI and frees the job. If a rank was lost, it ends the whole job with `code` instead. */
void ks_job_end(KsJob *job, int code);

/* Ends the whole job with `code`, from any thread. */
G_GNUC_NORETURN void ks_job_abort(int code);
