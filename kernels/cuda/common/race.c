#include "cuda/common/race.h"

#include <time.h>

#include "cuda/common/timer.h"

enum { ROUNDS = 4 };
static const double LAP_S = 200e-6;
static const double LONGEST_REST_S = 20e-3;
static const double HOPELESS = 1.5; /* times the best first call */
static const double TIE = 0.99;     /* ties go to the library's order, so that the choice repeats */

typedef struct Lap {
    ks_task *task;
    Runner runner;
    void *context;
    cudaStream_t stream;
    int index, calls;
    cudaGraphExec_t recording; /* NULL once the candidate is out */
    double best_s;             /* per call */
} Lap;

static ks_status enqueue(void *context)
{
    const Lap *lap = context;
    for (int i = 0; i < lap->calls; i++)
        KS_TRY(lap->runner(lap->task, lap->context, lap->index, lap->stream));
    return KS_OK;
}

static void retire(Lap *lap)
{
    if (lap->recording)
        cudaGraphExecDestroy(lap->recording);
    lap->recording = NULL;
}

static ks_status record(Lap *lap, int calls)
{
    retire(lap);
    lap->calls = calls;
    lap->best_s = INFINITY;
    return timer_record(lap->stream, enqueue, lap, &lap->recording, &lap->task->why);
}

/* Rests afterwards, or the power cap would slow down whoever comes late. */
static ks_status run_lap(Lap *lap)
{
    double elapsed_s = 0;
    KS_TRY(timer_replay(lap->stream, lap->recording, &elapsed_s, &lap->task->why));
    lap->best_s = fmin(lap->best_s, elapsed_s / lap->calls);
    nanosleep(&(struct timespec){.tv_nsec = (long)(1e9 * fmin(elapsed_s, LONGEST_REST_S))}, NULL);
    return KS_OK;
}

/* The first call is not recorded, since a library may load or compile its kernel then. */
static ks_status qualify(Lap *lap)
{
    KS_TRY(lap->runner(lap->task, lap->context, lap->index, lap->stream));
    KS_TRY(record(lap, 1));
    return run_lap(lap);
}

static int leader(const Lap *laps, int count)
{
    int best = 0;
    for (int i = 1; i < count; i++)
        if (laps[i].best_s < TIE * laps[best].best_s)
            best = i;
    return best;
}

static ks_status run_final(Lap *laps, int count)
{
    double best_s = laps[leader(laps, count)].best_s;
    for (int i = 0; i < count; i++) {
        if (laps[i].best_s > HOPELESS * best_s)
            retire(&laps[i]);
        else
            KS_TRY(record(&laps[i], (int)ceil(LAP_S / fmax(best_s, 5e-6))));
    }
    for (int round = 0; round < ROUNDS; round++)
        for (int i = 0; i < count; i++)
            if (laps[i].recording)
                KS_TRY(run_lap(&laps[i]));
    return KS_OK;
}

ks_status race(ks_task *task, Runner runner, void *context, int count, cudaStream_t stream,
               int *winner)
{
    *winner = 0;
    if (count == 1)
        return KS_OK;
    Lap laps[MAX_RUNNERS];
    ks_status status = KS_ERROR;
    for (int i = 0; i < count; i++) {
        laps[i] = (Lap){task, runner, context, stream, .index = i, .best_s = INFINITY};
        ks_status qualified = qualify(&laps[i]);
        if (status != KS_OK)
            status = qualified;
    }
    if (status == KS_OK)
        status = run_final(laps, count);
    if (status == KS_OK) {
        *winner = leader(laps, count);
        task->why.text[0] = '\0';
    }
    for (int i = 0; i < count; i++)
        retire(&laps[i]);
    return status;
}
