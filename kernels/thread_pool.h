/* One thread on each core that the process is bound to. Each module that links this has a pool of
 * its own, and uses it from one thread. */
#pragma once

#include <ksweep/plugin.h>
#include <sched.h>
#include <time.h>

#include "integers.h"

#define KS_MAX_CPUS 8192

typedef struct ks_cpus {
    int count;
    int ids[KS_MAX_CPUS]; /* ascending */
} ks_cpus;

/* Notes the calling thread's binding, before some library narrows it, as the pool's cores. */
const ks_cpus *ks_pool_find_cores(void);

typedef struct ks_cpu_mask {
    cpu_set_t sets[KS_MAX_CPUS / CPU_SETSIZE];
} ks_cpu_mask;

/* The core that a part runs on. */
ks_cpu_mask ks_pool_core(int part);

/* Moves the caller to the core of part 0, at no cost if it is there. It is not pinned, since
 * threads that a library starts later would inherit that. */
void ks_pool_take_first_core(void);

/* How many threads `work` is worth, if one needs at least `grain` of it. */
int ks_pool_parts(double work, double grain);

typedef void (*ks_job)(void *context, int part, int parts);

/* Runs the parts at once, each always on the same core; the caller does part 0. The threads end
 * with the call, unless they are kept. */
void ks_pool_run(int parts, ks_job job, void *context);

typedef enum ks_idling {
    KS_IDLE_SPINNING, /* for a moment, so that the next call starts at once */
    KS_IDLE_ASLEEP,   /* for a pool that takes turns with a library's threads */
} ks_idling;

/* Keeps the threads between calls, until the pool is stopped. */
void ks_pool_keep(ks_idling idling);
void ks_pool_stop(void);

/* The `release` of an implementation that keeps nothing else. */
static inline void ks_pool_release(ks_task *task)
{
    ks_pool_stop();
}

typedef struct ks_range {
    int64_t first, count;
} ks_range;

/* One part's share of `total` items, starting at a multiple of `step`. It may be empty. */
ks_range ks_range_of_part(int64_t total, int64_t step, int part, int parts);

static inline double ks_now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + now.tv_nsec * 1e-9;
}
