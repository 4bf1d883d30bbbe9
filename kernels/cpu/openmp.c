#include "cpu/openmp.h"

#include <dlfcn.h>

#include "cpu/team.h"

/* GCC's entry to a parallel region, which Intel's and LLVM's runtimes have too. It is looked up so
 * as to reach the runtime that the library brought, and not a second one. */
typedef void (*parallel_region)(void (*body)(void *), void *data, unsigned threads, unsigned flags);
typedef int (*thread_number)(void);

static void take_seat(void *number)
{
    int part = ((thread_number)number)();
    ks_mask core = ks_team_core(part);
    if (part > 0)
        sched_setaffinity(0, sizeof core, core.sets);
}

void ks_seat_openmp_threads(int threads)
{
    static const char *const placements[] = {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY",
                                             "KMP_AFFINITY"};
    ks_team_find_cores();
    for (size_t i = 0; i < sizeof placements / sizeof *placements; i++)
        if (getenv(placements[i]))
            return;
    parallel_region parallel = (parallel_region)dlsym(RTLD_DEFAULT, "GOMP_parallel");
    void *number = dlsym(RTLD_DEFAULT, "omp_get_thread_num");
    if (parallel && number)
        parallel(take_seat, number, threads, 0);
}
