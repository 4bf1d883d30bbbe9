#include <errno.h>
#include <sys/prctl.h>

#include "cpu/host/host.h"
#include "thread_pool.h"

static ks_status spin(ks_task *task, void *const *operands, void *stream)
{
    if (task->work->duration_s == 0)
        return KS_OK;
    double deadline_s = ks_now_s() + task->work->duration_s;
    while (ks_now_s() < deadline_s)
        continue;
    return KS_OK;
}

/* Linux lets a sleep run 50 us over by default. */
static ks_status tighten_timers(ks_task *task, void *const *operands, void *stream)
{
    prctl(PR_SET_TIMERSLACK, 1UL);
    return KS_OK;
}

static void restore_timers(ks_task *task)
{
    prctl(PR_SET_TIMERSLACK, 0UL);
}

static ks_status sleep_through(ks_task *task, void *const *operands, void *stream)
{
    int64_t us = ks_int(&task->problem->params, "us");
    struct timespec left = {us / 1000000, us % 1000000 * 1000};
    while (us > 0 && nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
    return KS_OK;
}

const ks_impl ks_wait_spin = {
    .name = "spin",
    .op = "wait",
    .backend = "cpu",
    .help = "watches the clock on one core",
    .run = spin,
};

const ks_impl ks_wait_sleep = {
    .name = "sleep",
    .op = "wait",
    .backend = "cpu",
    .help = "sleeps, leaving the cores free",
    .prepare = tighten_timers,
    .run = sleep_through,
    .release = restore_timers,
};
