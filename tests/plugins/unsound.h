/* An f32 matmul that takes the shortcut or the liberty that opt.fault names, for the CPU and for
 * CUDA. All its decisions are made where it runs, so they hold in a recorded graph too. */
#pragma once

#include <ksweep/plugin.h>

enum {
    HONEST,
    PACKS_WEIGHTS,
    VARIES,
    KEEPS_ANSWER,
    PACKS_ACTIVATION,
    SEES_POISON,
    SEES_INPUTS,
    SEES_BOTH,
    REMEMBERS,
    WRITES_BEFORE,
    WRITES_AFTER,
    WRITES_AFTER_INPUT,
    CHANGES_INPUT,
    CHANGES_WEIGHT,
    TOGGLES_INPUT,
    FLIPS_ONCE,
    SKIPS_ONCE,
    KEEPS_BUFFERS,
};

static const char *const unsound_faults[] = {"honest",
                                             "packs_weights",
                                             "varies",
                                             "keeps_answer",
                                             "packs_activation",
                                             "sees_poison",
                                             "sees_inputs",
                                             "sees_both",
                                             "remembers",
                                             "writes_before",
                                             "writes_after",
                                             "writes_after_input",
                                             "changes_input",
                                             "changes_weight",
                                             "toggles_input",
                                             "flips_once",
                                             "skips_once",
                                             "keeps_buffers",
                                             NULL};

static const ks_param unsound_options[] = {
    {"fault", "what it does", KS_CHOICE, false, {0}, 0, 0, unsound_faults},
    {"call", "which call flips or skips", KS_INT},
    {"bit", "which bit of element 77 flips", KS_INT},
    {"sums_vary", "says that they do", KS_BOOL},
    {NULL},
};

/* It starts zeroed, and is followed by room for the largest operand. */
typedef struct Memory {
    int64_t calls;
    float seen; /* of the last inputs */
} Memory;

typedef struct Job {
    int64_t m, n, k, fault, call, bit;
    float *a, *b, *c, *kept;
    Memory *memory;
} Job;

static inline int64_t unsound_memory_bytes(const ks_task *task)
{
    return KS_ALIGNMENT + (int64_t)task->work->byte_count;
}

static inline Job unsound_job(const ks_task *task, void *const *operands)
{
    const ks_values *params = &task->problem->params, *options = &task->options;
    Job job = {ks_int(params, "m"),     ks_int(params, "n"),
               ks_int(params, "k"),     ks_int(options, "fault"),
               ks_int(options, "call"), ks_int(options, "bit"),
               (float *)operands[0],    (float *)operands[1],
               (float *)operands[2],    (float *)((char *)task->state + KS_ALIGNMENT),
               (Memory *)task->state};
    return job;
}

KS_INLINE bool unsound_computes(const Job *job)
{
    bool is_new = job->memory->calls == 0 || job->memory->seen != job->a[0] + job->a[1];
    bool is_poisoned = isnan(job->c[0]);
    switch (job->fault) {
    case KEEPS_ANSWER:
        return job->memory->calls == 0;
    case SEES_POISON:
        return is_poisoned;
    case SEES_BOTH:
        return is_new || is_poisoned;
    case SEES_INPUTS:
    case REMEMBERS:
        return is_new;
    default:
        return job->fault != SKIPS_ONCE || job->memory->calls != job->call;
    }
}

/* The share of one of `workers`. */
KS_INLINE void unsound_work(const Job *job, bool computes, int worker, int workers)
{
    bool keeps = job->fault == KEEPS_ANSWER || job->fault == REMEMBERS;
    const float *a = job->fault == PACKS_ACTIVATION ? job->kept : job->a;
    const float *b = job->fault == PACKS_WEIGHTS ? job->kept : job->b;
    int64_t first = job->fault == VARIES ? job->memory->calls % job->k : 0;
    for (int64_t i = worker; (computes || keeps) && i < job->m * job->n; i += workers) {
        float sum = 0;
        for (int64_t step = 0; computes && step < job->k; step++) {
            int64_t l = first + step - (first + step < job->k ? 0 : job->k);
            sum += a[i / job->n * job->k + l] * b[l * job->n + i % job->n];
        }
        if (computes && keeps)
            job->kept[i] = sum;
        job->c[i] = keeps ? job->kept[i] : sum;
    }
}

KS_INLINE void unsound_flip(float *value, int64_t bit)
{
    ((unsigned char *)value)[bit / 8] ^= 1U << bit % 8;
}

/* By one worker, after all have done their share. */
KS_INLINE void unsound_finish(const Job *job)
{
    if (job->fault == WRITES_BEFORE)
        job->c[-1] = 0;
    if (job->fault == WRITES_AFTER)
        job->c[job->m * job->n] = 0;
    if (job->fault == WRITES_AFTER_INPUT)
        job->a[job->m * job->k + 1000] = 0;
    if ((job->fault == CHANGES_INPUT && job->memory->calls == 0) || job->fault == TOGGLES_INPUT)
        unsound_flip(&job->a[77], 0);
    if (job->fault == CHANGES_WEIGHT && job->memory->calls == 0)
        unsound_flip(&job->b[77], 0);
    if (job->fault == FLIPS_ONCE && job->memory->calls == job->call)
        unsound_flip(&job->c[77], job->bit);
    job->memory->seen = job->a[0] + job->a[1];
    job->memory->calls++;
}

/* The operand that `prepare` copies, or -1. */
static inline int unsound_packed(const Job *job)
{
    return job->fault == PACKS_ACTIVATION ? 0 : job->fault == PACKS_WEIGHTS ? 1 : -1;
}
