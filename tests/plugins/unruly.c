/* Implementations of `wait` and `broadcast` that make trouble in the way that opt.does names.
 * `algorithm` tells the test its child's id, and what it sees of NVIDIA_TF32_OVERRIDE. */
#include <ksweep/plugin.h>
#include <signal.h>
#include <spawn.h>
#include <unistd.h>

enum { NOTHING, LEAK, SPAWN, FORK, FORK_AND_CRASH, DESERT };

static const char *const deeds[] = {"nothing",        "leak",   "spawn", "fork",
                                    "fork_and_crash", "desert", NULL};
static const ks_param options[] = {{"does", "what it does", KS_CHOICE, .choices = deeds}, {0}};

static ks_status prepare(ks_task *task, void *const *operands, void *stream)
{
    static int leaked;
    int64_t deed = ks_int(&task->options, "does");
    pid_t child = 0;
    if (deed == LEAK && ++leaked > 3)
        return ks_fail(&task->why, KS_OOM, "three cases have leaked");
    if (deed == SPAWN)
        posix_spawnp(&child, "sleep", NULL, NULL, (char *[]){"sleep", "200", NULL}, environ);
    if ((deed == FORK || deed == FORK_AND_CRASH) && (child = fork()) == 0) {
        sleep(200);
        _exit(0);
    }
    if (deed == FORK_AND_CRASH)
        raise(SIGSEGV);
    const char *tf32 = getenv("NVIDIA_TF32_OVERRIDE");
    return ks_fail(&task->algorithm, KS_OK, "child=%d tf32=%s", child, tf32 ? tf32 : "");
}

static ks_status run_wait(ks_task *task, void *const *operands, void *stream)
{
    usleep(ks_int(&task->problem->params, "us"));
    return KS_OK;
}

static ks_status run_broadcast(ks_task *task, void *const *operands, void *stream)
{
    bool deserts = ks_int(&task->options, "does") == DESERT;
    if (deserts && task->group->rank == 1)
        return ks_fail(&task->why, KS_ERROR, "the link is down");
    if (deserts)
        sleep(200);
    int bytes = (int)(task->work->operands[1]->count * sizeof(float));
    memcpy(operands[1], operands[0], bytes);
    task->group->broadcast(task->group, operands[1], bytes, 0);
    return KS_OK;
}

static const ks_impl wait_impl = {sizeof(ks_impl),    "unruly",           "wait",         "cpu",
                                  .options = options, .prepare = prepare, .run = run_wait};
static const ks_impl broadcast = {
    sizeof(ks_impl),    "unruly",           "broadcast",         "cpu",
    .options = options, .prepare = prepare, .run = run_broadcast};
static const ks_impl *const impls[] = {&wait_impl, &broadcast, NULL};

KS_MODULE(.impls = impls);
