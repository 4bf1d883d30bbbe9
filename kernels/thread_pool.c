#include "thread_pool.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#define SPIN_S 0.005
#define POLLS 2000 /* between offers of the core to another thread */

typedef struct worker {
    _Alignas(128) sem_t start;
    pthread_t thread;
} worker;

static struct {
    ks_cpus cpus;
    bool kept;
    ks_idling idling;
    int started; /* workers 1 to this are running */
    ks_job job;  /* NULL ends a worker */
    void *context;
    int parts;
    _Alignas(128) atomic_int busy;
    worker workers[KS_MAX_CPUS];
} pool;

const ks_cpus *ks_pool_find_cores(void)
{
    ks_cpu_mask mask = {0};
    sched_getaffinity(0, sizeof mask, mask.sets);
    int count = CPU_COUNT_S(sizeof mask, mask.sets);
    pool.cpus.count = 0;
    for (int cpu = 0; pool.cpus.count < count; cpu++)
        if (CPU_ISSET_S(cpu, sizeof mask, mask.sets))
            pool.cpus.ids[pool.cpus.count++] = cpu;
    return &pool.cpus;
}

ks_cpu_mask ks_pool_core(int part)
{
    ks_cpu_mask core = {0};
    CPU_SET_S(pool.cpus.ids[part % pool.cpus.count], sizeof core, core.sets);
    return core;
}

void ks_pool_take_first_core(void)
{
    if (sched_getcpu() == pool.cpus.ids[0])
        return;
    ks_cpu_mask before, core = ks_pool_core(0);
    if (sched_getaffinity(0, sizeof before, before.sets) == 0 &&
        sched_setaffinity(0, sizeof core, core.sets) == 0)
        sched_setaffinity(0, sizeof before, before.sets);
}

int ks_pool_parts(double work, double grain)
{
    return (int)fmax(1, fmin(pool.cpus.count, work / grain));
}

static void await_start(worker *self, ks_idling idling)
{
    double deadline_s = ks_now_s() + SPIN_S;
    while (idling == KS_IDLE_SPINNING && ks_now_s() < deadline_s) {
        for (int i = 0; i < POLLS; i++)
            if (sem_trywait(&self->start) == 0)
                return;
        sched_yield();
    }
    while (sem_wait(&self->start) != 0)
        continue;
}

static void *work(void *argument)
{
    worker *self = argument;
    for (await_start(self, KS_IDLE_ASLEEP); pool.job;) {
        ks_idling idling = pool.idling;
        pool.job(pool.context, (int)(self - pool.workers), pool.parts);
        atomic_fetch_sub(&pool.busy, 1);
        await_start(self, idling);
    }
    return NULL;
}

static bool start_worker(int part)
{
    ks_cpu_mask core = ks_pool_core(part);
    worker *next = &pool.workers[part];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setaffinity_np(&attributes, sizeof core, core.sets);
    sem_init(&next->start, 0, 0);
    bool started = pthread_create(&next->thread, &attributes, work, next) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}

void ks_pool_run(int parts, ks_job job, void *context)
{
    if (parts == 1) {
        job(context, 0, 1);
        return;
    }
    ks_pool_take_first_core();
    while (pool.started < parts - 1 && start_worker(pool.started + 1))
        pool.started++;
    int helpers = (int)ks_min(pool.started, parts - 1);
    pool.job = job;
    pool.context = context;
    pool.parts = parts;
    atomic_store(&pool.busy, helpers);
    for (int part = 1; part <= helpers; part++)
        sem_post(&pool.workers[part].start);
    job(context, 0, parts);
    for (int part = helpers + 1; part < parts; part++) /* the system refused their threads */
        job(context, part, parts);
    for (unsigned polls = 1; atomic_load(&pool.busy) > 0; polls++)
        if (polls % POLLS == 0)
            sched_yield();
    if (!pool.kept)
        ks_pool_stop();
}

void ks_pool_keep(ks_idling idling)
{
    ks_pool_find_cores();
    pool.kept = true;
    pool.idling = idling;
}

void ks_pool_stop(void)
{
    pool.kept = false;
    pool.job = NULL;
    for (int part = 1; part <= pool.started; part++)
        sem_post(&pool.workers[part].start);
    for (; pool.started > 0; pool.started--) {
        pthread_join(pool.workers[pool.started].thread, NULL);
        sem_destroy(&pool.workers[pool.started].start);
    }
}

ks_range ks_range_of_part(int64_t total, int64_t step, int part, int parts)
{
    int64_t steps = ks_divide_up(total, step), each = steps / parts, extra = steps % parts;
    int64_t first = ks_min(total, (part * each + ks_min(part, extra)) * step);
    return (ks_range){first, ks_min(total - first, (each + (part < extra)) * step)};
}
