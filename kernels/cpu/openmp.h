/* The OpenMP runtime that a module's library brought, if any. */
#pragma once

/* Sets the size of the caller's parallel regions, whatever OMP_NUM_THREADS says, and returns how
 * many threads the runtime grants. Each gets one of the pool's cores, unless the environment says
 * how to place them. Two that Linux leaves on one core wait for each other by spinning, and every
 * call then takes a time slice, so steadily that the result looks sound. */
int ks_openmp_start_threads(int threads);

/* For a thread of the pool that calls the library: it starts no more. Only its first call costs. */
void ks_openmp_stay_serial(void);
