/* The host's clocks, in seconds. */
#pragma once

#include <glib.h>
#include <time.h>

static inline double ks_clock_s(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Monotonic wall time, to the nanosecond: GLib's stops at microseconds. */
static inline double ks_now_s(void)
{
    return ks_clock_s(CLOCK_MONOTONIC);
}

static inline double ks_unix_time_s(void)
{
    return 1e-6 * (double)g_get_real_time();
}

static inline void ks_sleep_s(double duration_s)
{
    if (duration_s > 0)
        g_usleep((gulong)(duration_s * 1e6));
}
