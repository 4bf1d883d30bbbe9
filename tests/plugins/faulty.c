/* Implementations that go wrong in the way that opt.fault names. `algorithm` tells the test about
 * the process: "pid=N cpus=N fds=N env=TEXT". */
#include <dirent.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>

#include "naive.h"

enum {
    NONE,
    NOTHING,
    NOT_A_NUMBER,
    LAST_ROW_OFF,
    LAST_ROW_SKIPPED,
    ONE_ELEMENT,
    FIRST_CALL_ONLY,
    CLOBBER,
    TF32,
    CRASH,
    EXIT,
    KILLED,
    HANG,
    ERROR,
    SLOW_START,
    CHATTY,
    HUNGRY
};

static const char *const faults[] = {
    "none",        "nothing",         "nan",     "last_row_off", "last_row_skipped",
    "one_element", "first_call_only", "clobber", "tf32",         "crash",
    "exit",        "killed",          "hang",    "error",        "slow_start",
    "chatty",      "hungry",          NULL};

static const ks_param options[] = {{"fault", "what goes wrong", KS_CHOICE, .choices = faults}, {0}};

static int64_t calls;

static int count_descriptors(void)
{
    int count = -3; /* ., .. and the folder itself */
    DIR *folder = opendir("/proc/self/fd");
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static ks_status prepare(ks_task *task, void *const *operands, void *stream)
{
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    const char *env = getenv("FAULTY_ECHO");
    snprintf(task->algorithm.text, sizeof task->algorithm.text, "pid=%d cpus=%d fds=%d env=%s",
             getpid(), CPU_COUNT(&cpus), count_descriptors(), env ? env : "");
    calls = 0;
    /* As FFTW's planner does. */
    memset(operands[0], 0xff, task->work->operands[0]->count * sizeof(float));
    if (ks_int(&task->options, "fault") == HUNGRY && !task->scratch(task, 1LL << 50))
        return KS_OOM;
    return KS_OK;
}

static ks_status misbehave(ks_task *task, int64_t fault)
{
    if (fault == CRASH)
        raise(SIGSEGV);
    if (fault == KILLED)
        raise(SIGKILL);
    if (fault == EXIT)
        _exit(0);
    if (fault == HANG)
        for (;;)
            pause();
    if (fault == SLOW_START && calls == 0)
        usleep(300000);
    if (fault == CHATTY && calls == 0)
        puts("a kernel's own output");
    return fault == ERROR ? ks_fail(&task->why, KS_ERROR, "line one\nline two") : KS_OK;
}

static void refill_as(ks_dtype dtype, const ks_operand *operand, float *values)
{
    for (int64_t i = 0; i < operand->count; i++)
        values[i] = (float)ks_truncate(dtype, ks_input(operand, i));
}

static ks_status run_matmul(ks_task *task, void *const *operands, void *stream)
{
    int64_t fault = ks_int(&task->options, "fault");
    int64_t m = ks_int(&task->problem->params, "m"), n = ks_int(&task->problem->params, "n");
    float *c = operands[2];
    KS_TRY(misbehave(task, fault));
    if (calls++ > 0 && fault == FIRST_CALL_ONLY)
        return KS_OK;
    if (fault == TF32)
        refill_as(KS_F16, task->work->operands[0], operands[0]);
    naive_matmul(task, operands, fault == NOTHING ? 0 : m - (fault == LAST_ROW_SKIPPED));
    if (fault == TF32)
        refill_as(KS_F32, task->work->operands[0], operands[0]);
    if (fault == NOT_A_NUMBER)
        c[m * n / 3] = NAN;
    if (fault == ONE_ELEMENT)
        c[m * n / 3] += 1;
    for (int64_t j = 0; fault == LAST_ROW_OFF && j < n; j++)
        c[(m - 1) * n + j] += 0.01F;
    if (fault == CLOBBER)
        memset(operands[1], 0, task->work->operands[1]->count * sizeof(float));
    return KS_OK;
}

/* Only the last member goes wrong, and it is the slow one. */
static ks_status run_broadcast(ks_task *task, void *const *operands, void *stream)
{
    const ks_group *group = task->group;
    bool is_last = group->rank == group->ranks - 1;
    int64_t fault = is_last ? ks_int(&task->options, "fault") : NONE;
    int bytes = (int)(task->work->operands[1]->count * sizeof(float));
    memcpy(operands[1], operands[0], bytes);
    group->broadcast(group, operands[1], bytes, 0);
    if (fault == ONE_ELEMENT)
        *(float *)operands[1] += 1;
    if (is_last)
        usleep(2000);
    return misbehave(task, fault);
}

static const ks_impl matmul = {sizeof(ks_impl),    "faulty",           "matmul",         "cpu",
                               .options = options, .prepare = prepare, .run = run_matmul};
static const ks_impl broadcast = {sizeof(ks_impl), "faulty",           "broadcast",
                                  "cpu",           .options = options, .run = run_broadcast};
static const ks_impl *const impls[] = {&matmul, &broadcast, NULL};

KS_MODULE(.impls = impls);
