#include "cpu/team.h"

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
} team;

const ks_cpus *ks_team_find_cores(void)
{
    ks_mask mask = {0};
    sched_getaffinity(0, sizeof mask, mask.sets);
    int count = CPU_COUNT_S(sizeof mask, mask.sets);
    team.cpus.count = 0;
    for (int cpu = 0; team.cpus.count < count; cpu++)
        if (CPU_ISSET_S(cpu, sizeof mask, mask.sets))
            team.cpus.ids[team.cpus.count++] = cpu;
    return &team.cpus;
}

ks_mask ks_team_core(int part)
{
    ks_mask core = {0};
    CPU_SET_S(team.cpus.ids[part % team.cpus.count], sizeof core, core.sets);
    return core;
}

void ks_team_take_first_core(void)
{
    if (sched_getcpu() == team.cpus.ids[0])
        return;
    ks_mask before, core = ks_team_core(0);
    if (sched_getaffinity(0, sizeof before, before.sets) == 0 &&
        sched_setaffinity(0, sizeof core, core.sets) == 0)
        sched_setaffinity(0, sizeof before, before.sets);
}

int ks_team_parts(double work, double grain)
{
    return (int)fmax(1, fmin(team.cpus.count, work / grain));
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
    for (await_start(self, KS_IDLE_ASLEEP); team.job;) {
        ks_idling idling = team.idling;
        team.job(team.context, (int)(self - team.workers), team.parts);
        atomic_fetch_sub(&team.busy, 1);
        await_start(self, idling);
    }
    return NULL;
}

static bool start_worker(int part)
{
    ks_mask core = ks_team_core(part);
    worker *next = &team.workers[part];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setaffinity_np(&attributes, sizeof core, core.sets);
    sem_init(&next->start, 0, 0);
    bool started = pthread_create(&next->thread, &attributes, work, next) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}

void ks_team_run(int parts, ks_job job, void *context)
{
    if (parts == 1) {
        job(context, 0, 1);
        return;
    }
    ks_team_take_first_core();
    while (team.started < parts - 1 && start_worker(team.started + 1))
        team.started++;
    int helpers = (int)ks_min(team.started, parts - 1);
    team.job = job;
    team.context = context;
    team.parts = parts;
    atomic_store(&team.busy, helpers);
    for (int part = 1; part <= helpers; part++)
        sem_post(&team.workers[part].start);
    job(context, 0, parts);
    for (int part = helpers + 1; part < parts; part++) /* the system refused their threads */
        job(context, part, parts);
    for (unsigned polls = 1; atomic_load(&team.busy) > 0; polls++)
        if (polls % POLLS == 0)
            sched_yield();
    if (!team.kept)
        ks_team_dismiss();
}

void ks_team_keep(ks_idling idling)
{
    ks_team_find_cores();
    team.kept = true;
    team.idling = idling;
}

void ks_team_dismiss(void)
{
    team.kept = false;
    team.job = NULL;
    for (int part = 1; part <= team.started; part++)
        sem_post(&team.workers[part].start);
    for (; team.started > 0; team.started--) {
        pthread_join(team.workers[team.started].thread, NULL);
        sem_destroy(&team.workers[team.started].start);
    }
}

ks_range ks_share(int64_t total, int64_t step, int part, int parts)
{
    int64_t steps = ks_divide_up(total, step), each = steps / parts, extra = steps % parts;
    int64_t first = ks_min(total, (part * each + ks_min(part, extra)) * step);
    return (ks_range){first, ks_min(total - first, (each + (part < extra)) * step)};
}
