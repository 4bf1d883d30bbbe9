/* Functions are looked up so as to reach the library's runtime, and not a second one. */
#include "cpu/openmp.h"

#include <dlfcn.h>

#include "cpu/team.h"

/* GCC's entry to a parallel region, which Intel's and LLVM's runtimes have too. */
typedef void (*parallel_region)(void (*body)(void *), void *data, unsigned threads, unsigned flags);
typedef int (*getter)(void);
typedef void (*setter)(int);

typedef struct roll {
    bool pinning;
    _Atomic int count;
} roll;

static void set_team_size(int threads)
{
    setter set_dynamic = (setter)dlsym(RTLD_DEFAULT, "omp_set_dynamic");
    setter set_threads = (setter)dlsym(RTLD_DEFAULT, "omp_set_num_threads");
    if (set_dynamic && set_threads) {
        set_dynamic(0);
        set_threads(threads);
    }
}

/* LLVM's runtime unpins a thread when it first meets it. */
void ks_openmp_stay_serial(void)
{
    static _Thread_local bool done;
    if (done)
        return;
    done = true;
    ks_mask before = {0};
    sched_getaffinity(0, sizeof before, before.sets);
    set_team_size(1);
    getter max_threads = (getter)dlsym(RTLD_DEFAULT, "omp_get_max_threads");
    if (max_threads)
        max_threads();
    sched_setaffinity(0, sizeof before, before.sets);
}

static void take_seat(void *context)
{
    roll *present = context;
    int part = ((getter)dlsym(RTLD_DEFAULT, "omp_get_thread_num"))();
    ks_mask core = ks_team_core(part);
    if (part > 0 && present->pinning)
        sched_setaffinity(0, sizeof core, core.sets);
    present->count++;
}

int ks_openmp_start_threads(int threads)
{
    ks_team_find_cores();
    parallel_region parallel = (parallel_region)dlsym(RTLD_DEFAULT, "GOMP_parallel");
    if (!parallel)
        return threads;
    roll present = {.pinning = !getenv("OMP_PROC_BIND") && !getenv("OMP_PLACES") &&
                               !getenv("GOMP_CPU_AFFINITY") && !getenv("KMP_AFFINITY")};
    set_team_size(threads);
    parallel(take_seat, &present, threads, 0);
    set_team_size(present.count);
    return present.count;
}
