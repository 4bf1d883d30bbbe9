#include "cuda/common/autotune.h"

#include <time.h>

#include "cuda/common/timer.h"

enum { ROUNDS = 4 };
static const double SAMPLE_S = 200e-6;
static const double LONGEST_REST_S = 20e-3;
static const double TOO_SLOW = 1.5; /* times the best first call */
static const double TIE = 0.99;     /* ties go to the library's order, so that the choice repeats */

typedef struct Candidate {
    ks_task *task;
    RunCandidate run;
    void *context;
    cudaStream_t stream;
    int index, calls;
    cudaGraphExec_t recording; /* NULL once the candidate is out */
    double best_s;             /* per call */
} Candidate;

static ks_status enqueue(void *context)
{
    const Candidate *candidate = context;
    for (int i = 0; i < candidate->calls; i++)
        KS_TRY(candidate->run(candidate->task, candidate->context, candidate->index,
                              candidate->stream));
    return KS_OK;
}

static void drop_recording(Candidate *candidate)
{
    if (candidate->recording)
        cudaGraphExecDestroy(candidate->recording);
    candidate->recording = NULL;
}

static ks_status record(Candidate *candidate, int calls)
{
    drop_recording(candidate);
    candidate->calls = calls;
    candidate->best_s = INFINITY;
    return timer_record(candidate->stream, enqueue, candidate, &candidate->recording,
                        &candidate->task->why);
}

/* Rests afterwards, or the power cap would slow down whoever comes late. */
static ks_status take_sample(Candidate *candidate)
{
    double elapsed_s = 0;
    KS_TRY(
        timer_replay(candidate->stream, candidate->recording, &elapsed_s, &candidate->task->why));
    candidate->best_s = fmin(candidate->best_s, elapsed_s / candidate->calls);
    nanosleep(&(struct timespec){.tv_nsec = (long)(1e9 * fmin(elapsed_s, LONGEST_REST_S))}, NULL);
    return KS_OK;
}

/* The first call is not recorded, since a library may load or compile its kernel then. */
static ks_status try_once(Candidate *candidate)
{
    KS_TRY(
        candidate->run(candidate->task, candidate->context, candidate->index, candidate->stream));
    KS_TRY(record(candidate, 1));
    return take_sample(candidate);
}

static int fastest(const Candidate *candidates, int count)
{
    int best = 0;
    for (int i = 1; i < count; i++)
        if (candidates[i].best_s < TIE * candidates[best].best_s)
            best = i;
    return best;
}

static ks_status time_in_rounds(Candidate *candidates, int count)
{
    double best_s = candidates[fastest(candidates, count)].best_s;
    for (int i = 0; i < count; i++) {
        if (candidates[i].best_s > TOO_SLOW * best_s)
            drop_recording(&candidates[i]);
        else
            KS_TRY(record(&candidates[i], (int)ceil(SAMPLE_S / fmax(best_s, 5e-6))));
    }
    for (int round = 0; round < ROUNDS; round++)
        for (int i = 0; i < count; i++)
            if (candidates[i].recording)
                KS_TRY(take_sample(&candidates[i]));
    return KS_OK;
}

ks_status autotune(ks_task *task, RunCandidate run, void *context, int count, cudaStream_t stream,
                   int *chosen)
{
    *chosen = 0;
    if (count == 1)
        return KS_OK;
    Candidate candidates[MAX_CANDIDATES];
    ks_status status = KS_ERROR;
    for (int i = 0; i < count; i++) {
        candidates[i] = (Candidate){task, run, context, stream, .index = i, .best_s = INFINITY};
        ks_status tried = try_once(&candidates[i]);
        if (status != KS_OK)
            status = tried;
    }
    if (status == KS_OK)
        status = time_in_rounds(candidates, count);
    if (status == KS_OK) {
        *chosen = fastest(candidates, count);
        task->why.text[0] = '\0';
    }
    for (int i = 0; i < count; i++)
        drop_recording(&candidates[i]);
    return status;
}
