#pragma once

#include "thread_pool.h"

#define KS_MAX_ZONES 64

/* RAPL's energy counters. It starts zeroed. */
typedef struct ks_rapl {
    bool searched;
    int zone_count;
    struct {
        int number;
        int64_t range_uj, last_uj;
    } zones[KS_MAX_ZONES];
    int64_t total_uj;
} ks_rapl;

/* What the packages of `cpus` have used since the first call. NaN where the counters cannot be
 * read, or where a package has other cores too, whose work would be counted. The counters wrap
 * within minutes, so call it more often than that. */
double ks_rapl_energy_j(ks_rapl *rapl, const ks_cpus *cpus);

/* Of the core that the first part of any work runs on; NaN if unknown. */
double ks_clock_mhz(const ks_cpus *cpus);
