#include "cpu/blas/openblas_setup.h"

#include <strings.h>

#include "cpu/openmp.h"
#include "cpu/state.h"
#include "thread_pool.h"

#define CORETYPE "OPENBLAS_CORETYPE"

/* Only a build for several CPUs has these. */
__attribute__((weak)) void gotoblas_dynamic_init(void);
__attribute__((weak)) void gotoblas_dynamic_quit(void);

/* Only a build on POSIX threads is sure to have this. */
#pragma weak openblas_setaffinity

/* The most threads that an OpenMP build will use: OMP_NUM_THREADS, as it was on loading. */
__attribute__((weak)) extern int blas_omp_number_max;

typedef enum level { SSE, AVX, AVX2, AVX512 } level;

/* The kernels that OpenBLAS may choose for a CPU that can do better. */
static const struct {
    const char *name;
    level level;
} older_cores[] = {
    {"Katmai", SSE},  {"Prescott", SSE},    {"Core2", SSE},    {"Nehalem", SSE}, {"Barcelona", SSE},
    {"Opteron", SSE}, {"Sandybridge", AVX}, {"Haswell", AVX2}, {"Zen", AVX2},
};

static level level_of_cpu(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq"))
        return AVX512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return AVX2;
    if (__builtin_cpu_supports("avx"))
        return AVX;
#endif
    return SSE;
}

static level level_of_core(const char *core)
{
    for (size_t i = 0; i < sizeof older_cores / sizeof *older_cores; i++)
        if (strcasecmp(core, older_cores[i].name) == 0)
            return older_cores[i].level;
    return AVX512;
}

/* OpenBLAS goes by model numbers, and takes a CPU newer than itself for a very old one.
 * Returns how the kernels now in use were chosen. */
static const char *choose_kernels(void)
{
    static const char *const best[] = {
        [SSE] = "Nehalem", [AVX] = "Sandybridge", [AVX2] = "Haswell", [AVX512] = "SkylakeX"};
    static char how[64];
    const char *asked = getenv(CORETYPE), *own = openblas_get_corename();
    if (asked && *asked)
        return strcasecmp(asked, own) == 0 ? " (set by " CORETYPE ")"
                                           : " (in place of those in " CORETYPE ")";
    level cpu = level_of_cpu();
    if (!gotoblas_dynamic_init || !gotoblas_dynamic_quit || level_of_core(own) >= cpu)
        return how;
    snprintf(how, sizeof how, " (by CPU features; OpenBLAS chose %s)", own);
    setenv(CORETYPE, best[cpu], 1);
    gotoblas_dynamic_quit();
    gotoblas_dynamic_init();
    unsetenv(CORETYPE);
    return how;
}

/* Returns how many it got. An OpenMP build goes by the runtime's count in some versions, and in
 * others hangs if that is below its own. The other builds count the caller as their last thread. */
static int start_threads(int threads)
{
    openblas_set_num_threads(threads);
    threads = openblas_get_num_threads();
    ks_pool_find_cores();
    if (openblas_get_parallel() == OPENBLAS_OPENMP) {
        threads = ks_openmp_start_threads(threads);
        openblas_set_num_threads(threads);
        if (&blas_omp_number_max)
            blas_omp_number_max = threads;
    }
    bool can_pin = openblas_get_parallel() == OPENBLAS_THREAD && openblas_setaffinity;
    for (int part = 1; can_pin && part < threads; part++) {
        ks_cpu_mask core = ks_pool_core(part);
        openblas_setaffinity(part - 1, sizeof core, core.sets);
    }
    return threads;
}

ks_status ks_openblas_supports(ks_task *task, const ks_gemm *g)
{
    KS_TRY(ks_require_f32_or_f64(task));
    const int64_t sizes[] = {g->m, g->n, g->k, g->lda, g->ldb, g->ldc};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        if ((blasint)sizes[i] != sizes[i])
            return ks_fail(&task->why, KS_UNSUPPORTED,
                           "a dimension of %lld is past OpenBLAS's 32-bit integers",
                           (long long)sizes[i]);
    return KS_OK;
}

ks_status ks_openblas_prepare(ks_task *task, int threads)
{
    KS_TRY(ks_gemm_require_origin(task, "OpenBLAS", openblas_get_config));
    const char *how = choose_kernels();
    ks_report_algorithm(task, ", %s kernels%s", openblas_get_corename(), how);
    int used = start_threads(threads);
    if (used < threads)
        ks_report_thread_limit(task, "OpenBLAS", used);
    return KS_OK;
}

const char *ks_openblas_library(void)
{
    static char text[48];
    char version[32] = "";
    sscanf(openblas_get_config(), "OpenBLAS %31s", version);
    snprintf(text, sizeof text, "OpenBLAS %s", version);
    return text;
}
