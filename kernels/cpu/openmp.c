/* Functions are looked up so as to reach the library's runtime, and not a second one. */
#include "cpu/openmp.h"

#include <dlfcn.h>

#include "thread_pool.h"

/* GCC's entry to a parallel region, which Intel's and LLVM's runtimes have too. */
typedef void (*parallel_region)(void (*body)(void *), void *data, unsigned threads, unsigned flags);
typedef int (*getter)(void);
typedef void (*setter)(int);

typedef struct thread_count {
    bool pinning;
    _Atomic int count;
} thread_count;

static void set_thread_count(int threads)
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
    ks_cpu_mask before = {0};
    sched_getaffinity(0, sizeof before, before.sets);
    set_thread_count(1);
    getter max_threads = (getter)dlsym(RTLD_DEFAULT, "omp_get_max_threads");
    if (max_threads)
        max_threads();
    sched_setaffinity(0, sizeof before, before.sets);
}

static void pin_and_count(void *context)
{
    thread_count *started = context;
    int part = ((getter)dlsym(RTLD_DEFAULT, "omp_get_thread_num"))();
    ks_cpu_mask core = ks_pool_core(part);
    if (part > 0 && started->pinning)
        sched_setaffinity(0, sizeof core, core.sets);
    started->count++;
}

int ks_openmp_start_threads(int threads)
{
    ks_pool_find_cores();
    parallel_region parallel = (parallel_region)dlsym(RTLD_DEFAULT, "GOMP_parallel");
    if (!parallel)
        return threads;
    thread_count started = {.pinning = !getenv("OMP_PROC_BIND") && !getenv("OMP_PLACES") &&
                                       !getenv("GOMP_CPU_AFFINITY") && !getenv("KMP_AFFINITY")};
    set_thread_count(threads);
    parallel(pin_and_count, &started, threads, 0);
    set_thread_count(started.count);
    return started.count;
}
